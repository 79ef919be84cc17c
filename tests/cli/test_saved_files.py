"""Arrays, pictures and sounds, as users save them."""

import json
import struct

import numpy as np
import onnx
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (5, 7, 3), np.uint8)
SOUND = RANDOM.integers(-30000, 30000, (5000, 2)).astype(np.float32) / 32768
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def taken(command, write_model):
    """What an input of some type gets from a file, or the message if `code` says that it is refused."""

    def run(declared, *words, code=0):
        model = write_model(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}", "Mon modèle.ONNX")
        result = command("run", model, "--json", "-i", *words, code=code)
        if code:
            return result.stderr
        (output,) = json.loads(result.stdout)["outputs"]
        return np.array(output["values"], output["type"]).reshape(output["shape"])

    return run


@pytest.mark.parametrize(
    "array", [X.astype("f8"), np.asfortranarray(X.astype(">f8")), X.astype("f2")], ids=["double", "fortran", "half"]
)
@pytest.mark.parametrize("name", ["x=é 1.NPY", "x=é 1.NPZ"])
def test_any_real_type(taken, tmp_path, array, name):
    with (tmp_path / name).open("wb") as file:
        (np.save if name.endswith("Y") else np.savez_compressed)(file, array)
    assert_array_equal(taken("float[2, 3]", name), X, strict=True)
    assert_array_equal(taken("float[2, 3]", f"x={name}"), X, strict=True)


def test_numbers_are_converted_only_if_they_fit(taken, tmp_path):
    np.save(tmp_path / "x.npy", np.array([-1, 2**40]))
    assert "in input 'x', int32 cannot hold 1099511627776" in taken("int32[2]", "x.npy", code=5)
    np.save(tmp_path / "x.npy", np.array([np.inf, 1e300]))
    assert "float32 cannot hold 1e+300" in taken("float[2]", "x.npy", code=5)
    np.save(tmp_path / "x.npy", np.int32([-1, 7]))
    assert_array_equal(taken("int64[2]", "x.npy"), np.int64([-1, 7]), strict=True)


def test_an_onnx_tensor_with_its_extension_in_capitals(taken, tmp_path):
    onnx.save_tensor(onnx.numpy_helper.from_array(X), tmp_path / "INPUT.PB", "protobuf")
    assert_array_equal(taken("float[2, 3]", "INPUT.PB"), X)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        *[("Été 1.PNG", mode, {}) for mode in ("RGB", "RGBA", "P", "L", "LA", "1")],
        ("really a png.jpg", "RGB", {"format": "PNG"}),
        ("a.JPG", "RGB", {}),
        ("a.jpeg", "L", {"progressive": True}),
    ],
)
def test_pictures(taken, tmp_path, name, mode, options):
    picture = Image.fromarray(np.dstack([PIXELS, PIXELS[..., 0]]))
    (picture if mode.endswith("A") else picture.convert("RGB")).convert(mode).save(tmp_path / name, **options)
    assert_array_equal(taken("uint8[h, w, 3]", name), Image.open(tmp_path / name).convert("RGB"))


def test_a_picture_of_16_bits(taken, tmp_path):
    Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert_array_equal(taken("uint8[h, w]", "a.png"), PIXELS[..., 0])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photograph_is_turned_upright(taken, tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg", exif=exif)
    assert_array_equal(taken("uint8[h, w, 3]", "a.jpg"), ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")))


def test_a_picture_takes_the_form_of_its_input(taken, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    planes, gray = PIXELS.transpose(2, 0, 1)[None], np.asarray(Image.fromarray(PIXELS).convert("F")) / 255
    assert_allclose(taken("float[n, 3, h, w]", "a.png"), planes / 255, rtol=1e-6)
    assert_allclose(taken("float[n, c, h, w]", "a.png", "--white", 255, "--bgr"), planes[:, ::-1])
    assert_allclose(taken("float[1, 1, 5, 7]", "a.png"), gray[None, None], rtol=1e-6)
    assert_allclose(taken("float[n, h, w, 1]", "a.png"), gray[None, ..., None], rtol=1e-6)
    normal = taken("float[1, 5, 7, 3]", "a.png", "--mean", "0.1,0.2,0.3", "--std", 0.5)
    assert_allclose(normal, (PIXELS[None] / 255 - [0.1, 0.2, 0.3]) / 0.5, atol=1e-6)
    assert "7 wide and 5 high (nothing is resized)" in taken("float[1, 3, 8, 8]", "a.png", code=5)
    assert "one for each" in taken("float[1, 3, 5, 7]", "a.png", "--mean", "1,2", code=2)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_damaged_pictures(taken, tmp_path, name):
    Image.fromarray(np.tile(PIXELS, (9, 9, 1))).save(tmp_path / name)
    good = (tmp_path / name).read_bytes()
    for contents, cause in [(b"", "empty"), (b"<html>", "neither PNG nor JPEG"), (good[:-40], "")]:
        (tmp_path / name).write_bytes(contents)
        message = taken("uint8[h, w, 3]", name, code=3)
        assert f"cannot read '{name}' as an image" in message
        assert cause in message


@pytest.mark.parametrize("form", ["WAV", "WAVEX"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
def test_sounds_with_extra_chunks(taken, tmp_path, form, subtype):
    soundfile.write(path := tmp_path / "Prise à 1.WAV", SOUND, 8000, subtype, format=form)
    extra = b"JUNK" + struct.pack("<I", 3) + b"abc\0"
    body = b"WAVE" + extra + path.read_bytes()[12:] + extra.replace(b"JUNK", b"iXML")
    path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)
    assert_array_equal(taken("float[1, 2, n]", path.name), SOUND.T[None])


def test_a_sound_takes_the_form_of_its_input(taken, tmp_path):
    soundfile.write(tmp_path / "a.flac", SOUND, 8000)
    assert_array_equal(taken("float[n, 2]", "a.flac", "--rate", 8000), SOUND)
    assert_array_equal(taken("double[1, n]", "a.flac"), SOUND.mean(1)[None])
    assert "is a sound of 5000 frames, but must be float32 [1, 512]" in taken("float[1, 512]", "a.flac", code=5)
    assert "8000 samples a second" in taken("float[n]", "a.flac", "--rate", 16000, code=5)


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU"])
def test_a_truncated_sound_is_refused(taken, tmp_path, form):
    soundfile.write(path := tmp_path / "a.wav", SOUND, 8000, format=form)
    assert_array_equal(taken("float[n, 2]", path.name), SOUND)
    path.write_bytes(path.read_bytes()[:-4])
    assert "truncated" in taken("float[n, 2]", path.name, code=3)


@pytest.mark.parametrize("length", [0x7FFFF000, 0x80000000, 0xFFFFFFFF])
def test_a_sound_of_unknown_length(taken, tmp_path, length):
    soundfile.write(path := tmp_path / "a.wav", SOUND, 8000)
    file, unknown = path.read_bytes(), struct.pack("<I", length)
    path.write_bytes(file[:4] + unknown + file[8:40] + unknown + file[44:])
    assert_array_equal(taken("float[n, 2]", path.name), SOUND)


def test_numbers_fill_the_shape_of_their_input(taken):
    for declared, shape in ("2, 3", (2, 3)), ("n, 3", (2, 3)), ("n, m", (1, 6)):
        assert_array_equal(taken(f"float[{declared}]", "x=0,1,2,3,4,5"), X.reshape(shape), strict=True)
    assert "has shape [4]" in taken("float[n, 3]", "x=0,1,2,3", code=5)


def test_a_tensor_keeps_its_name_beside_one_that_is_unknown(command, write_model, tmp_path):
    model = write_model("g (float a, float b) => (float y) { y = Sub(a, b) }")
    for index, (name, value) in enumerate([("b", 1), ("old", 10)]):
        onnx.save_tensor(onnx.numpy_helper.from_array(np.array(value, "f"), name), tmp_path / f"input_{index}.pb")
    assert json.loads(command("run", model, "-i", ".", "--json").stdout)["outputs"][0]["values"] == [9]


def test_the_contents_tell_a_model_from_a_graph(command, affine, tmp_path):
    affine.rename(tmp_path / "model.bin")
    command("compile", "model.bin", "-o", "graph.c")
    command("compile", "model.bin", "-o", "graph.pb")
    for name in "model.bin", "graph.pb":
        result = command("run", name, "-i", "x=1,0,0", "-i", "shift=1", "--json")
        assert json.loads(result.stdout)["outputs"][0]["values"] == [2, 3]


def test_a_guess_at_the_scale_of_pixels_is_a_warning(command, write_model, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    model = write_model("g (float[1, 3, 5, 7] x) => (float[1, 3, 5, 7] y) { y = Neg(x) }")
    (warning,) = json.loads(command("run", model, "-i", "a.png", "--json").stdout)["warnings"]
    assert "from 0 to 1" in warning
