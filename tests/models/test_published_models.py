"""The wide suite: what people export, with its axes left dynamic, against ONNX Runtime. `pytest -m large` runs it."""

import json

import graphmill
import numpy as np
import onnx
import pytest

from tests.support.arrays import assert_outputs_close
from tools.zoo import signals, surgery
from tools.zoo.cases import CASES
from tools.zoo.catalogue import WIDE_SUITE
from tools.zoo.reference import Reference, relative_error

MASK_RCNN = "mask-rcnn-torchscript.onnx"

large = pytest.mark.large
pytestmark = pytest.mark.usefixtures("zoo")


def pictures(batch, height, width):
    names = ["chelsea", "astronaut", "chelsea"][:batch]
    return {"input": np.concatenate([(signals.picture(name, height, width) - 115) / 58 for name in names])}


def moving(*size):
    return pictures(*size) | {"next": np.roll(pictures(*size)["input"], 3, -1)}


def clip(batch, frames, *size):
    return {"input": np.stack([np.roll(pictures(batch, *size)["input"], n, -1) for n in range(frames)], 2)}


def text(batch, length):
    return {name: x for name, x in signals.tokens(batch, length).items() if name != "token_type_ids"}


def speech(batch, samples):
    return {"input": signals.frames(signals.sound("voice", 16000)[8000:], samples, 4000)[:batch].copy()}


def answer(batch, length):
    return signals.tokens(batch, length)["input_ids"]


def heard(batch, length, frames):
    states = np.random.default_rng(0).standard_normal((batch, frames, 384), np.float32)
    return {"input_ids": answer(batch, length), "encoder_hidden_states": states}


# By task. No size is one that the export was traced with, unless the model fixes it.
FEEDS = {
    "classifier": lambda: [pictures(1, 224, 224), pictures(3, 224, 224)],
    "any_size_classifier": lambda: [pictures(1, 160, 128), pictures(3, 75, 97)],
    "picture_encoder": lambda: [pictures(1, 224, 224)],
    "any_size_picture_encoder": lambda: [pictures(1, 112, 84), pictures(3, 42, 98)],
    "detector": lambda: [pictures(1, 160, 200), pictures(3, 97, 65)],
    "text_encoder": lambda: [text(1, 40), text(3, 17)],
    "language_model": lambda: [text(1, 40), text(3, 17)],
    "translator": lambda: [text(b, n) | {"decoder_input_ids": answer(b, m)} for b, n, m in [(1, 40, 9), (3, 17, 3)]],
    "whisper_encoder": lambda: [{"input": signals.log_bands(signals.sound("voice", 16000), 80, 3000, 160).T[None]}],
    "whisper_decoder": lambda: [heard(1, 12, 1500), heard(3, 3, 47)],
    "recogniser": lambda: [speech(1, 16000), speech(3, 3001)],
    "segmenter": lambda: [pictures(1, 160, 128), pictures(3, 75, 97)],
    "box_finder": lambda: [{"input": signals.picture("astronaut", *size)[0] / 255} for size in [(120, 90), (77, 131)]],
    "optical_flow": lambda: [moving(1, 128, 160), moving(3, 144, 128)],
    "video_classifier": lambda: [clip(1, 9, 32, 56), clip(3, 17, 35, 33)],
}


@large
@pytest.mark.parametrize("file", [file for file in WIDE_SUITE if file != MASK_RCNN])
def test_a_network_from_pytorch(fetched, file):
    path = fetched(file)
    context, reference = graphmill.compile(path).context(), Reference(path)
    for inputs in FEEDS[WIDE_SUITE[file].task]():
        assert_outputs_close(context.run(inputs), reference.run(inputs))


def assert_each_stretch_matches(model, seams, inputs):
    """Compares the model at its seams, and goes on from each with the reference's values."""
    surgery.expose(model, seams)
    expected = Reference(model).run(inputs)
    surgery.sever(model, {name: expected[name].ndim for name in seams})
    given = {f"{name}.given": expected[name] for name in seams}
    assert_outputs_close(graphmill.compile(model.SerializeToString()).context().run(inputs | given), expected)


@large
def test_mask_rcnn(fetched):
    """The seeded backbone magnifies the rounding of the reference's first Resize, and the heads magnify that."""
    for inputs in FEEDS["box_finder"]():
        seams = [f"/0/backbone/fpn/layer_blocks.{level}/layer_blocks.{level}.0/Conv_output_0" for level in range(4)]
        assert_each_stretch_matches(onnx.load(fetched(MASK_RCNN)), seams, inputs)


@large
@pytest.mark.parametrize("form", ["fused", "q4", "q8", "bnb4", "float16"])
def test_minilm_with_activations_in_floating_point(fetched, form):
    path = fetched(f"minilm-{form}.onnx")
    context, reference = graphmill.compile(path).context(), Reference(path)
    for inputs in signals.tokens(1, 40), signals.tokens(3, 17):
        assert_outputs_close(context.run(inputs), reference.run(inputs), 5e-3 if form == "float16" else 1e-4)


@large
@pytest.mark.parametrize("form", ["int8", "uint8", "fused-int8"])
def test_minilm_with_quantised_activations(fetched, zoo, form):
    """A last bit that tips one code tips many in the next layer, so the whole is held to the quantiser's own noise."""
    path, inputs = fetched(f"minilm-{form}.onnx"), signals.tokens(3, 40)
    runs = graphmill.compile(path).context(), Reference(path), Reference(zoo / "minilm.onnx")
    ours, theirs, unquantised = (each.run(inputs)["last_hidden_state"] for each in runs)
    noise = relative_error(theirs, unquantised)
    assert relative_error(ours, theirs) < noise
    assert relative_error(ours, unquantised) < 1.1 * noise

    model = onnx.load(path)
    quantising = {"DynamicQuantizeLinear", "DynamicQuantizeMatMul"}
    seams = sorted({node.input[0] for node in model.graph.node if node.op_type in quantising})
    assert len(seams) >= 24
    assert_each_stretch_matches(model, seams, inputs)


@pytest.mark.parametrize("form", ["qdq", "qoperator"])
def test_the_quantised_keyword_spotter(models, form):
    path = models / f"micro-kws/micro_kws_m_static_{form}.onnx"
    context, reference = graphmill.compile(path).context(), Reference(path)
    [(name, bands)] = CASES["micro-kws"].feed()[0].items()
    for gain in 1, -1, 8, 25:
        [ours], [theirs] = (each.run({name: bands * gain}).values() for each in (context, reference))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1.01 / 255)  # One code of the scores.


def test_piper_with_its_noise_fixed(zoo):
    model = onnx.load(zoo / "piper.onnx")
    surgery.fix_noise(model)
    context, reference = graphmill.compile(model.SerializeToString()).context(), Reference(model)
    # "Hello", and "low", as its phonemes with their separators.
    hello, low = [1, 0, 20, 0, 59, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2], [1, 0, 24, 0, 120, 0, 27, 0, 100, 0, 2]
    for rows in [hello], [low + [0] * 4, hello]:
        lengths = np.array([row.index(2) + 1 for row in rows])
        inputs = {"input": np.array(rows), "input_lengths": lengths, "scales": np.float32([0.667, 1, 0.8])}
        assert_outputs_close(context.run(inputs), reference.run(inputs))


@large
@pytest.mark.parametrize("phonemes", ["həlˈoʊ", "ɡʊd mˈɔɹnɪŋ."])  # noqa: RUF001
def test_kokoro(fetched, phonemes):
    """It sums its pitch to a phase of thousands of radians, and later takes the angles of bins that are nearly 0."""
    vocabulary = json.loads(fetched("kokoro-tokenizer.json").read_bytes())["model"]["vocab"]
    inputs = {
        "input_ids": np.array([[0, *map(vocabulary.get, phonemes), 0]]),
        "style": np.random.default_rng(0).standard_normal((1, 256), np.float32) / 10,
        "speed": np.float32([1.5]),
    }
    steps = "f0_upsamp/Resize", "m_source/l_sin_gen/Resize_1", "STFT"
    seams = [f"/decoder/decoder/generator/{step}_output_0" for step in steps]
    assert_each_stretch_matches(onnx.load(fetched("kokoro.onnx")), seams, inputs)
