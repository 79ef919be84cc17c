"""A pytest plug-in that keeps, as seeds, the small models that the tests compile, and their graphs.

pytest -p tests.fuzz.seeds --seeds FOLDER tests/onnx
"""

import contextlib
import hashlib
import io
import json
import random
import wave
from pathlib import Path

import graphmill
import numpy as np
import onnx
import pytest
from google.protobuf.internal.encoder import _VarintBytes as varint
from PIL import Image

LARGEST = 16_000
MANIFEST = json.dumps({"rootModelIdentifier": "m", "itemInfoEntries": {"m": {"path": "model.mlmodel"}}}).encode()


def folder_of(*files):
    """As compiling.hpp takes it. None is a file that is not there."""
    return b"".join(
        varint(i << 3 | 2) + varint(len(file)) + file for i, file in enumerate(files, 1) if file is not None
    )


def contents(path):
    return path.read_bytes()[: LARGEST + 1] if path.is_file() else None


def model_seed(model):
    """The target that takes a model, and its input."""
    if isinstance(model, bytes):
        with contextlib.suppress(Exception):
            if onnx.load_from_string(model).graph.output:
                return "onnx", model
        return "package", folder_of(model, None, MANIFEST)
    path = Path(model)
    if (path / "model.mil").exists():
        return "mil", folder_of(
            *(contents(path / name) for name in ("model.mil", "weights/weight.bin", "coremldata.bin"))
        )
    path = next(path.glob("Data/*/model.mlmodel"), path)
    if path.suffix == ".mlmodel":
        return "package", folder_of(contents(path), contents(path.parent / "weights/weight.bin"), MANIFEST)
    return "onnx", contents(path) or b""


def options_field(options):
    """As compiling.cpp reads it."""
    wanted = (options.get("precision") == "half") + 8 * ("stream_axes" in options) + 16 * ("states" in options)
    return bytes([15 << 3, wanted])


def tensor_files():
    def written(write):
        write(file := io.BytesIO())
        return file.getvalue()

    def sound(file, width):
        with wave.open(file, "wb") as output:
            output.setparams((2, width, 8000, 0, "NONE", ""))
            output.writeframes(bytes(range(48)))

    values = np.arange(24).reshape(2, 3, 4)
    for dtype in "f2", "f4", ">f8", "i1", "u2", "i8", "?":
        for array in values.astype(dtype), values.astype(dtype).T:
            yield written(lambda file, array=array: np.save(file, array))
    for save in np.savez, np.savez_compressed:
        yield written(lambda file, save=save: save(file, values, x=values / 2))
    for name, kind in onnx.TensorProto.DataType.items():
        if name not in ("UNDEFINED", "STRING") and not name.startswith("COMPLEX"):
            yield onnx.helper.make_tensor("x", kind, [2, 2], [1, 1, 1, 1]).SerializeToString()
    yield onnx.numpy_helper.from_array(values).SerializeToString()
    (turned := Image.Exif())[0x112] = 6
    for mode, form in ("RGB", "png"), ("P", "png"), ("LA", "png"), ("RGB", "jpeg"), ("L", "jpeg"):
        picture = Image.fromarray(values.reshape(2, 4, 3).astype("u1")).convert(mode)
        yield written(lambda file, picture=picture, form=form: picture.save(file, form, exif=turned))
    for width in 2, 3, 4:
        yield written(lambda file, width=width: sound(file, width))


def keep(config, target, seed):
    if 2 < len(seed) <= LARGEST:
        folder = config.option.seeds / target
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def pytest_addoption(parser):
    parser.addoption("--seeds", type=Path, required=True)


@pytest.fixture(scope="session", autouse=True)
def record_seeds(pytestconfig):
    dice, compile_graph = random.Random(0), graphmill.compile
    for file in tensor_files():
        keep(pytestconfig, "tensor", file)
    for _ in range(300):
        keep(pytestconfig, "calls", dice.randbytes(400))

    def recording(model, *arguments, **options):
        if isinstance(model, bytes | str | Path):
            target, seed = model_seed(model)
            keep(pytestconfig, target, seed + options_field(options))
        graph = compile_graph(model, *arguments, **options)
        keep(pytestconfig, "graph", bytes(graph))
        if options.keys() & {"stream_axes", "states", "reloadable"} or dice.random() < 0.1:
            keep(pytestconfig, "calls", bytes(graph) + dice.randbytes(200))
        return graph

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graphmill, "compile", recording)
        yield
