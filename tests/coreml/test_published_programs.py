"""Packages as their makers publish them."""

import coremltools as ct
import graphmill
import numpy as np

from tests.coreml import definitions
from tools.zoo import signals
from tools.zoo.cases import CASES
from tools.zoo.reference import Reference, relative_error


def test_basic_pitch_matches_its_onnx_twin(models):
    case = CASES["basic-pitch"]
    (feeds,) = case.feed()
    expected = Reference(case.path).run(feeds)
    results = (
        graphmill.compile(models / "basic-pitch/nmp.mlpackage").context().run({"input_2": next(iter(feeds.values()))})
    )
    for index, name in enumerate(("Identity", "Identity_1", "Identity_2")):
        assert relative_error(results[name], expected[f"StatefulPartitionedCall:{index}"]) <= 1e-4


def stored_weights(package):
    """In the order in which the program names them, as coremltools reads them."""
    model = ct.utils.load_spec(str(package / "Data/com.apple.CoreML/model.mlmodel"))
    reader = ct.libmilstoragepython._BlobStorageReader(str(package / "Data/com.apple.CoreML/weights/weight.bin"))
    function, values = model.mlProgram.functions["main"], {}

    def walk(block):
        for operation in block.operations:
            if operation.type == "const" and operation.attributes["val"].HasField("blobFileValue"):
                value = operation.attributes["val"]
                shape = [dimension.constant.size for dimension in value.type.tensorType.dimensions]
                values[operation.outputs[0].name] = reader.read_float_data(value.blobFileValue.offset).reshape(shape)
            if "y" in operation.inputs and operation.inputs["y"].arguments[0].name in values:
                yield values[operation.inputs["y"].arguments[0].name].astype(float)
            for inner in operation.blocks:
                yield from walk(inner)

    return list(walk(function.block_specializations[function.opset]))


def echo_mask(weights, microphone, loopback, states):
    """The first stage of DTLN-aec: two normalised log spectra, two LSTMs and a dense layer."""
    scales, shifts, (dense, dense_bias) = weights[:2], weights[2:4], weights[10:]
    logs = [definitions.standardized(np.log(x[:, 0] + 1e-7), -1, 1e-7) for x in (microphone, loopback)]
    x, after = np.hstack([x * scale + shift for x, scale, shift in zip(logs, scales, shifts, strict=True)]), []
    for layer, (recurrent, kernel, bias) in enumerate((weights[4:7], weights[7:10])):
        i, f, z, o = np.split(x @ kernel + states[:, layer, :, 0] @ recurrent + bias, 4, 1)
        memory = definitions.sigmoid(f) * states[:, layer, :, 1] + definitions.sigmoid(i) * np.tanh(z)
        x = definitions.sigmoid(o) * np.tanh(memory)
        after.append(np.stack([x, memory], -1))
    return definitions.sigmoid(x @ dense + dense_bias)[:, None], np.stack(after, 1)


def test_dtln_aec_with_its_loops_and_lists_matches_numpy(models):
    package = models / "dtln-aec-part1/DTLN_AEC_128_Part1.mlpackage"
    far, near = signals.sound("gc", 16000)[:16000], signals.sound("voice", 16000)[:16000]
    frames = (signals.frames(x, 512, 128) for x in (near + 0.5 * np.roll(far, 200), far))
    spectra = [abs(np.fft.rfft(x)).astype(np.float32)[:, None, None] for x in frames]
    stream = graphmill.compile(package, states={"Identity_1": "states_in"}).stream()
    weights, states, masks = stored_weights(package), np.zeros((1, 2, 128, 2)), []
    for microphone, loopback in zip(*spectra, strict=True):
        expected, states = echo_mask(weights, microphone.astype(float), loopback.astype(float), states)
        masks.append((stream.push({"mic_magnitude": microphone, "lpb_magnitude": loopback})["Identity"], expected))
    actual, expected = np.stack(masks, 1)
    assert np.ptp(expected) > 0.4
    assert relative_error(actual, expected) <= 1e-4
    assert relative_error(stream.states["states_in"], states.astype(np.float32)) <= 1e-4
