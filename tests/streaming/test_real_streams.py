"""Published models, streamed."""

import json
import random

import graphmill
import numpy as np
import onnx
import pytest
import soundfile

from tests.support.arrays import assert_outputs_close
from tests.support.chunking import random_sizes, streamed
from tools.zoo import signals
from tools.zoo.cases import STREAMING
from tools.zoo.reference import OnnxRuntime, Reference


def cut(path, first, last, shape):
    """The part of a model between two of its tensors."""
    model = onnx.load(path)
    del model.graph.value_info[:]
    for name in {first, last} - {port.name for port in [*model.graph.input, *model.graph.output]}:
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    part = onnx.utils.Extractor(model).extract_model([first], [last])
    part.graph.input[0].CopyFrom(onnx.helper.make_tensor_value_info(first, onnx.TensorProto.FLOAT, shape))
    part.graph.output[0].CopyFrom(onnx.helper.make_tensor_value_info(last, onnx.TensorProto.FLOAT, None))
    return part.SerializeToString()


def check(model, inputs, axes, short=(1, 2, 5), sizes=(1, 7, 64, 4096)):
    """Returns the timings."""
    reference, graph = OnnxRuntime(model).run, graphmill.compile(model, stream_axes=axes)
    expected = reference(inputs)
    length = next(inputs[name].shape[axis] for name, axis in axes.items())
    for size in sizes:
        # With bounds, no chunk is split on its way.
        shapes = {name: np.take(inputs[name], range(min(size, length)), axis).shape for name, axis in axes.items()}
        assert_outputs_close(
            streamed(graph.stream(1, shapes=shapes), inputs, axes, size), expected, context=f"in chunks of {size}"
        )
    stream = graph.stream()
    assert_outputs_close(
        streamed(stream, inputs, axes, random_sizes(random.Random(0), 100)), expected, context="in random chunks"
    )
    for frames in short:
        start = {name: np.take(inputs[name], range(frames), axis) for name, axis in axes.items()}
        assert_outputs_close(streamed(stream, start, axes, 3), reference(start), context=f"for {frames} frames")
    return stream.timings


def guitar(frames):
    return signals.guitar()[None, None, :frames]


def test_amp_wavenet(models):
    timings = check(models / "amp-wavenet/amp_wavenet.onnx", {"audio": guitar(12000)}, {"audio": 2}, (1, 100, 4000))
    assert timings == {"out": (2, 1, 0, 0, 4093)}


def test_histories_cost_no_copies_and_no_arithmetic(models):
    chunk, path = {"audio": guitar(64)}, models / "amp-wavenet/amp_wavenet.onnx"
    states = {f"cache{layer}_out": f"cache{layer}" for layer in range(20)}
    automatic = graphmill.compile(path, stream_axes={"audio": 2})
    declared = graphmill.compile(path.with_stem("amp_wavenet_cached"), states=states)
    offline_flops = sum(step.flops for step in automatic.context().profile(chunk))
    for graph in (automatic, declared):
        steps = graph.stream().profile(chunk)
        assert [step for step in steps if step.operation == "Copy"] == []
        assert sum(step.flops for step in steps) == offline_flops


def test_steerable_nafx(models):
    path = models / "steerable-nafx/steerable-nafx-libtorch-dynamic.onnx"
    assert check(path, {"input": guitar(30000)}, {"input": 2}, [13333]) == {"output": (2, 1, 13332, 0, 13333)}
    stream = graphmill.compile(path, stream_axes={"input": 2}).stream()
    assert streamed(stream, {"input": guitar(13332)}, {"input": 2}, 64)["output"].shape == (1, 1, 0)


@pytest.mark.parametrize("frames", [150, pytest.param(4200, marks=pytest.mark.large)])
def test_deepfilternet(models, frames):
    features, sizes = signals.deep_filter_features(frames), (1, 7, 64, 4096) if frames < 4096 else [4096]
    encoder, decoder = (models / "deepfilternet3" / name for name in ("enc.onnx", "erb_dec.onnx"))
    check(encoder, features, dict.fromkeys(features, 2), sizes=sizes)
    encoded = OnnxRuntime(encoder).run(features)
    axes = {"emb": 1, "e3": 2, "e2": 2, "e1": 2, "e0": 2}
    assert check(decoder, {name: encoded[name] for name in axes}, axes, sizes=sizes) == {"m": (2, 1, 0, 0, None)}


@pytest.mark.parametrize("frames", [70, pytest.param(4100, marks=pytest.mark.large)])
def test_the_decoder_of_a_piper_voice(zoo, frames):
    latent = np.random.default_rng(0).standard_normal((1, 192, frames), np.float32)
    decoder = cut(zoo / "piper.onnx", "/Mul_7_output_0", "output", ["batch", 192, "frames"])
    sizes = (1, 7, 64, 4096) if frames < 4096 else [4096]
    assert check(decoder, {"/Mul_7_output_0": latent}, {"/Mul_7_output_0": 2}, sizes=sizes)["output"].rate == 256


@pytest.mark.large
def test_the_stem_of_whisper(models, fetched):
    stem = cut(fetched("whisper-tiny-encoder.onnx"), "input", "/Transpose_output_0", ["batch", 80, "frames"])
    bands = signals.log_bands(signals.sound("voice", 16000), 80, 4201, 160).T[None]
    assert check(stem, {"input": bands}, {"input": 2}) == {"/Transpose_output_0": (1, 0.5, 1, 1, 5)}


@pytest.mark.large
def test_wav2vec2_is_refused(fetched):
    with pytest.raises(graphmill.UnsupportedError, match=r"conv_layers.0/layer_norm.*needs all of time"):
        graphmill.compile(fetched("wav2vec2-base.onnx"), stream_axes={"input": 1})


@pytest.mark.large
def test_distilgpt2_chooses_the_tokens_that_pytorch_does(fetched):
    model = onnx.load(path := fetched("distilgpt2.onnx"))
    record = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    states = {port.name.replace("past", "present"): port.name for port in model.graph.input[1:]}
    del model
    stream = graphmill.compile(path, states=states).stream()
    chosen = []
    for _ in range(100):
        logits = stream.push({"input_ids": np.array([chosen[-1:] or record["prompt"]])})["logits"]
        chosen.append(int(logits[0, -1].argmax()))
    assert chosen == record["greedy"]


def speech(seconds):
    """Its noise and its level keep changing."""
    voice, noise = (
        np.resize(signals.sound(name, 16000), seconds * 16000) for name in ("voice", "noise_freesound_573577")
    )
    time = np.arange(len(voice), dtype=np.float32) / 16000
    return voice * (1 + np.sin(time / 2) / 2) + noise * np.sin(time / 5)


def amplifier_calls(seconds):
    samples = np.resize(soundfile.read(signals.real_file("inputs/gc.wav"), dtype="float32")[0], seconds * 48000)
    return signals.frames(samples, 480, 480)[:, None, None]


CALLS = {
    "amp-wavenet": amplifier_calls,
    "silero-vad": lambda seconds: signals.frames(speech(seconds), 576, 512)[:, None],
    "silero-vad-fixed": lambda seconds: signals.frames(speech(seconds), 576, 512)[:, None],
    "dtln-1": lambda seconds: np.abs(np.fft.rfft(signals.frames(speech(seconds), 512, 128)))[:, None, None],
    "dtln-2": lambda seconds: signals.frames(speech(seconds), 512, 128)[:, None, None],
    "gtcrn": lambda seconds: signals.spectra(speech(seconds), 512, 256).view(np.float32).reshape(-1, 1, 257, 1, 2),
}


@pytest.mark.parametrize("seconds", [5, pytest.param(60, marks=pytest.mark.large)])
@pytest.mark.parametrize("case", [case for case in STREAMING if case.name in CALLS], ids=lambda case: case.name)
def test_declared_state_tracks_onnx_runtime(models, case, seconds):
    reference, state = Reference(case.path), case.first_states()
    stream = graphmill.compile(case.path, states=case.states).stream()
    (name,), (output,) = case.feed()[0], (each.name for each in stream.outputs)
    actual, expected = [], []
    for chunk in CALLS[case.name](seconds):
        inputs = {name: np.ascontiguousarray(chunk, np.float32)} | case.pins
        results = reference.run(inputs | state)
        state = {target: results[source] for source, target in case.states.items()}
        actual.append(stream.push(inputs)[output])
        expected.append(results[output])
    for part in np.array_split(np.arange(len(actual)), seconds // 5):
        assert_outputs_close(
            {output: np.take(actual, part, 0)}, {output: np.take(expected, part, 0)}, context=f"from call {part[0]}"
        )


def test_a_batch_of_voice_detectors(models):
    graph = graphmill.compile(models / "silero-vad/silero_vad.onnx", states={"stateN": "state"}, pins={"sr": 16000})
    calls = signals.frames(speech(5), 576, 512)[:150].reshape(5, 30, 576).swapaxes(0, 1)
    batch, alone = graph.stream(), [graph.stream() for _ in range(5)]
    for number, call in enumerate(calls):
        if number == 12:
            batch.reset(lane=3)
            alone[3].reset()
        expected = [stream.push({"input": row[None]})["output"] for stream, row in zip(alone, call, strict=True)]
        assert_outputs_close(batch.push({"input": call}), {"output": np.concatenate(expected)})
