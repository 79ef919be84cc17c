"""Packages as they reach users: copied from a Mac, damaged, or using what is not supported."""

import json
import shutil
import struct

import graphmill
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.proto import Model_pb2

from tests.coreml.building import LFS_POINTER
from tests.coreml.programs import assert_same, program, save_package
from tests.support.arrays import normal

X, WEIGHT = normal(2, 16), normal(8, 16)
MODEL, WEIGHTS = "Data/com.apple.CoreML/model.mlmodel", "Data/com.apple.CoreML/weights/weight.bin"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    whole = program(lambda x: mb.tanh(x=mb.linear(x=x, weight=WEIGHT, name="logits")), {"x": X})
    return save_package(whole, tmp_path_factory.mktemp("original") / "model.mlpackage")


@pytest.fixture
def package(original, tmp_path):
    return shutil.copytree(original, tmp_path / "model.mlpackage")


def edit(package, change):
    model = Model_pb2.Model.FromString((package / MODEL).read_bytes())
    change(model.mlProgram.functions["main"])
    (package / MODEL).write_bytes(model.SerializeToString())


def operation(function, kind):
    return next(each for each in function.block_specializations[function.opset].operations if each.type == kind)


def weight_of(function):
    values = (
        each.attributes["val"]
        for each in function.block_specializations[function.opset].operations
        if each.type == "const"
    )
    return next(value for value in values if value.HasField("blobFileValue"))


def assert_refused(package, message, error=graphmill.InvalidFileError):
    with pytest.raises(error, match=message):
        graphmill.compile(package)


def test_what_a_mac_leaves_changes_nothing(package, command):
    clean = graphmill.compile(package)
    assert_same(clean.context().run({"x": X}), np.tanh(X @ WEIGHT.T), 2e-3)
    for path in list(package.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\x00\x05\x16\x07\x00\x02\x00\x00Mac OS X")
        (path.parent / ".DS_Store").write_bytes(b"\x00\x00\x00\x01Bud1")
    for path in (package, f"{package}/", f"{package}/.", package / MODEL):
        assert bytes(graphmill.compile(path)) == bytes(clean)
    command("compile", "model.mlpackage/", "-o", "graph.gmill")
    assert (package.parent / "graph.gmill").read_bytes() == bytes(clean)


def test_the_check_command_compares_with_saved_outputs(package, command, tmp_path):
    np.savez(tmp_path / "expected.npz", x=X, y0=np.tanh(X @ WEIGHT.T))
    command("check", package, "expected.npz", "--tolerance", "5e-3")
    np.savez(tmp_path / "expected.npz", x=X, y0=X @ WEIGHT.T, logits_cast_fp16=-X @ WEIGHT.T)
    assert "'logits_cast_fp16' (linear)" in command("check", package, "expected.npz", code=6).stdout


def test_files_may_link_into_a_hugging_face_cache(package, tmp_path):
    clean = bytes(graphmill.compile(package))
    (tmp_path / "blobs").mkdir()
    for index, name in enumerate(("Manifest.json", MODEL, WEIGHTS)):
        (package / name).symlink_to((package / name).rename(tmp_path / "blobs" / str(index)))
    assert bytes(graphmill.compile(package)) == clean


def test_a_missing_weight_file(package):
    (package / WEIGHTS).unlink()
    assert_refused(package, r"cannot open the weight file '.*weights/weight.bin': No such file")


@pytest.mark.parametrize("size", [0, 70, 200])
def test_a_short_weight_file(package, size):
    (package / WEIGHTS).write_bytes((package / WEIGHTS).read_bytes()[:size])
    assert_refused(package, "the weight file 'weights/weight.bin' .*is truncated")


@pytest.mark.parametrize("name", ["Manifest.json", MODEL, WEIGHTS])
def test_files_that_git_has_not_fetched(package, name):
    (package / name).write_text(LFS_POINTER)
    assert_refused(package, f"{(package / name).name}'.* is a Git LFS pointer")


@pytest.mark.parametrize(
    ("offset", "message"),
    [(10**6, "the offset 1000000 is out of range"), (2**64 - 1, "is out of range"), (128, "has no blob at offset 128")],
)
def test_a_wrong_offset(package, offset, message):
    edit(package, lambda function: setattr(weight_of(function).blobFileValue, "offset", offset))
    assert_refused(package, message)


@pytest.mark.parametrize(("at", "message"), [(72, "bytes, but the constant needs 256"), (80, "is truncated")])
def test_a_blob_with_a_wrong_size_or_place(package, at, message):
    content = bytearray((package / WEIGHTS).read_bytes())
    struct.pack_into("<Q", content, at, 2**64 - 64)
    (package / WEIGHTS).write_bytes(content)
    assert_refused(package, message)


@pytest.mark.parametrize("name", ["@model_path/../../../outside.bin", "{outside}", "@model_path/weights/link.bin"])
def test_weights_outside_the_package(package, tmp_path, name):
    outside = shutil.copy(package / WEIGHTS, tmp_path / "outside.bin")
    (package / WEIGHTS).with_name("link.bin").symlink_to(outside)
    edit(package, lambda function: setattr(weight_of(function).blobFileValue, "fileName", name.format(outside=outside)))
    assert_refused(package, "the weight file .* must lie inside the model's folder")


def test_a_model_outside_the_package(package, tmp_path):
    shutil.copy(package / MODEL, tmp_path / "outside.mlmodel")
    manifest = json.loads((package / "Manifest.json").read_text())
    manifest["itemInfoEntries"][manifest["rootModelIdentifier"]]["path"] = "../../outside.mlmodel"
    (package / "Manifest.json").write_text(json.dumps(manifest))
    assert_refused(package, "outside.mlmodel' must lie inside the model's folder")


@pytest.mark.parametrize("text", ["", "{", "[]", '{"rootModelIdentifier": "a", "itemInfoEntries": {}}'])
def test_a_damaged_manifest(package, text):
    (package / "Manifest.json").write_text(text)
    assert_refused(package, "Manifest.json' does not name the package's model")


def test_no_damage_to_the_program_crashes_or_prints(package, capfd):
    content, random = (package / MODEL).read_bytes(), np.random.default_rng(0)
    refusals = 0
    for at in range(len(content)):
        damaged = bytearray(content)
        damaged[at] ^= 1 << random.integers(8)
        (package / MODEL).write_bytes(damaged)
        try:
            graphmill.compile(package)
        except graphmill.Error as error:
            assert not isinstance(error, graphmill.InternalError), at
            refusals += 1
    assert refusals > len(content) / 2
    assert capfd.readouterr() == ("", "")


def test_other_operations_are_refused_by_name_unless_they_are_cut_off(package):
    edit(package, lambda function: setattr(operation(function, "tanh"), "type", "conv_quantized"))
    assert_refused(package, "not supported:\n  conv_quantized at node 'tanh", graphmill.UnsupportedError)
    logits = graphmill.compile(package, outputs=["logits_cast_fp16"]).context().run({"x": X})
    assert_same(logits, X @ WEIGHT.T, 2e-3)


def test_a_newer_opset_is_refused(package):
    edit(package, lambda function: setattr(function, "opset", "CoreML10"))
    assert_refused(package, "the opset CoreML10 is not supported", graphmill.UnsupportedError)


def test_a_fault_names_its_operation(package):
    edit(package, lambda function: operation(function, "linear").inputs.pop("weight"))
    assert_refused(package, r"operation 'logits\w*' \(linear\): it lacks the parameter 'weight'")
