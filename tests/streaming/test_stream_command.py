"""graphmill stream, what inspect says of streaming, and the examples."""

import io
import os
import re
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tests.support.arrays import assert_outputs_close
from tools.dev.environment import ROOT
from tools.zoo import signals
from tools.zoo.reference import OnnxRuntime

EXAMPLES = ROOT / "tools/examples"
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, (1000, 3)).astype(np.float32)


@pytest.fixture
def smoother(write_model):
    """Averages three neighbours, and multiplies by a gain."""

    def write(batch="1", channels=1):
        return write_model(f"""f (float[{batch}, {channels}, n] x, float[1, 1] gain) => (float[a, b, c] y) {{
            mean = AveragePool<kernel_shape = [3], pads = [1, 1], count_include_pad = 1>(x)
            y = Mul(mean, gain)
        }}""")

    return write


def smoothed(samples):
    return np.stack([np.convolve(channel, [2 / 3] * 3, "same") for channel in samples.T], 1)


def read(source):
    return soundfile.read(source, dtype="float32", always_2d=True)


OPTIONS = ["--stream", "x=2", "--input", "gain=2"]


@pytest.mark.parametrize(("subtype", "error"), [("FLOAT", 1e-6), ("PCM_16", 1e-4), ("PCM_24", 1e-6), ("PCM_U8", 2e-2)])
def test_any_sample_format(command, smoother, tmp_path, subtype, error):
    soundfile.write(tmp_path / "in.wav", NOISE[:, :1], 8000, subtype)
    report = command("stream", smoother(), "in.wav", "-o", "out.wav", "--chunk", 64, *OPTIONS).stderr
    assert re.fullmatch(
        r"Streamed 125 ms of sound in 17 calls: real-time factor [\d.]+, worst call .*s of 8.00 ms\n", report
    )
    samples, rate = read(tmp_path / "out.wav")
    np.testing.assert_allclose(samples, smoothed(NOISE[:, :1]), atol=error)
    assert rate == 8000


@pytest.mark.parametrize(
    ("batch", "channels", "given", "expected", "note"),
    [
        ("1", 1, NOISE[:, :2], NOISE[:, :2].mean(1, keepdims=True), "mixed down"),
        ("1", 2, NOISE[:, :1], NOISE[:, [0, 0]], "repeated"),
        ("1", 3, NOISE, NOISE, "^Streamed"),
        ("batch", 1, NOISE, NOISE, "^Streamed"),
    ],
)
def test_channels(command, smoother, tmp_path, batch, channels, given, expected, note):
    soundfile.write(tmp_path / "in.wav", given, 8000, "FLOAT")
    assert re.search(note, command("stream", smoother(batch, channels), "in.wav", "-o", "out.wav", *OPTIONS).stderr)
    np.testing.assert_allclose(read(tmp_path / "out.wav")[0], smoothed(expected), atol=1e-6)


def test_one_command_pipes_into_another(build, smoother, tmp_path):
    soundfile.write(tmp_path / "in.wav", NOISE[:, :1], 8000, "FLOAT")
    sound = (tmp_path / "in.wav").read_bytes()
    for _ in range(2):
        line = [build / "tools/cli/graphmill", "stream", smoother(), *OPTIONS]
        sound = subprocess.run(line, input=sound, capture_output=True, check=True).stdout
    np.testing.assert_allclose(read(io.BytesIO(sound))[0], smoothed(smoothed(NOISE[:, :1])), atol=1e-6)


def test_an_empty_sound(command, smoother, tmp_path):
    soundfile.write(tmp_path / "in.wav", NOISE[:0, :1], 8000)
    command("stream", smoother(), "in.wav", "-o", "out.wav", *OPTIONS)
    assert read(tmp_path / "out.wav")[0].shape == (0, 1)


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["in.wav", *OPTIONS], 5, "the sound has 3 channels and the model takes 2"),
        (["in.wav", *OPTIONS, "--rate", 16000], 5, "8000 samples a second, but --rate asks for 16000"),
        (["in.wav", "--stream", "x=2"], 5, "'gain' is missing"),
        (["in.wav", "--stream", "x=2", "--input", "gain=2,3"], 5, r"'gain' has shape \[2\], but must be"),
        (["in.wav", "--input", "gain=2"], 5, "cannot stream"),
        (["in.wav", "--stream", "x=time"], 2, "must be a number"),
        (["absent.wav", *OPTIONS], 3, "absent.wav.*No such file"),
        (["model.onnx", *OPTIONS], 3, "model.onnx.*not recognised"),
        (["out.wav", *OPTIONS], 5, "would replace 'out.wav'"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_output(command, smoother, tmp_path, arguments, code, words):
    soundfile.write(tmp_path / "in.wav", NOISE, 8000)
    (tmp_path / "out.wav").write_text("earlier")
    assert re.search(words, command("stream", smoother(channels=2), "-o", "out.wav", *arguments, code=code).stderr)
    assert (tmp_path / "out.wav").read_text() == "earlier"


def test_the_file_on_standard_input_is_not_replaced(build, smoother, tmp_path):
    soundfile.write(path := tmp_path / "in.wav", NOISE[:, :1], 8000)
    sound = path.read_bytes()
    with path.open("rb") as file:
        line = [build / "tools/cli/graphmill", "stream", smoother(), "-o", path, *OPTIONS]
        done = subprocess.run(line, stdin=file, capture_output=True, check=False)
    assert path.read_bytes() == sound
    assert b"would replace" in done.stderr


def test_rf64_is_read_from_a_file_and_refused_from_a_pipe(build, command, smoother, tmp_path):
    soundfile.write(path := tmp_path / "in.wav", NOISE[:, :1], 8000, "PCM_24", format="RF64")
    command("stream", smoother(), path, "-o", "out.wav", *OPTIONS)
    np.testing.assert_allclose(read(tmp_path / "out.wav")[0], smoothed(NOISE[:, :1]), atol=1e-6)
    line = [build / "tools/cli/graphmill", "stream", smoother(), *OPTIONS]
    done = subprocess.run(line, input=path.read_bytes(), capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (3, b"")
    assert b"RF64 cannot come through a pipe" in done.stderr


def test_a_recording_that_was_never_closed_is_refused(build, smoother, tmp_path):
    soundfile.write(path := tmp_path / "in.wav", NOISE[:, :1], 8000, "PCM_16")
    header, _, rest = path.read_bytes().partition(b"data")
    path.write_bytes(header + b"data" + bytes(4) + rest[4:])
    line = [build / "tools/cli/graphmill", "stream", smoother(), path, "-o", tmp_path / "out.wav", *OPTIONS]
    done = subprocess.run(line, capture_output=True, check=False)
    assert done.returncode == 3
    assert b"no samples" in done.stderr


def test_inspect_shows_the_timing(command, smoother):
    assert re.search(r"Receptive field\n +y +2 +1 +1 +1 +3\n", command("inspect", smoother(), "--stream", "x=2").stdout)


@pytest.mark.parametrize(
    ("file", "pairs"),
    [
        ("silero-vad/silero_vad.onnx", ["stateN=state"]),
        ("dtln/model_2.onnx", ["tf_op_layer_stack_5=input_5"]),
        ("gtcrn/gtcrn.onnx", [f"{name}_cache_out={name}_cache" for name in ("conv", "tra", "inter")]),
        ("amp-lstm/amp_lstm32.onnx", ["70=onnx::LSTM_1", "71=onnx::LSTM_2"]),
        ("amp-wavenet/amp_wavenet_cached.onnx", [f"cache{layer}_out=cache{layer}" for layer in range(20)]),
        ("amp-wavenet/amp_wavenet.onnx", []),
    ],
)
def test_inspect_suggests_states(command, models, file, pairs):
    assert re.findall(r"--state (\S+)", command("inspect", models / file).stdout) == pairs


def amplified(models, samples):
    return OnnxRuntime(models / "amp-wavenet/amp_wavenet.onnx").run({"audio": samples[None, None]})["out"][0, 0]


def test_a_model_with_states_keeps_the_length_of_its_sound(command, models, tmp_path):
    samples = signals.sound("gc", 48000)[96000:101003]
    soundfile.write(tmp_path / "in.wav", samples, 48000, "FLOAT")
    states = [f"--state=cache{layer}_out=cache{layer}" for layer in range(20)]
    command("compile", models / "amp-wavenet/amp_wavenet_cached.onnx", "-o", "amp.gmill", *states)
    command("stream", "amp.gmill", "in.wav", "-o", "out.wav")
    assert_outputs_close({"out": read(tmp_path / "out.wav")[0][:, 0]}, {"out": amplified(models, samples)})


@pytest.fixture
def voice(models, tmp_path):
    """A second of silence on either side of some speech."""
    soundfile.write(tmp_path / "voice.wav", np.pad(signals.sound("voice", 16000), 16000), 16000, "FLOAT")
    return tmp_path / "voice.wav"


def test_overlapping_chunks(command, models, voice, tmp_path):
    model = models / "silero-vad/silero_vad.onnx"
    command(
        "stream", model, voice, "-o", "p.wav", "--state=stateN=state", "--input=sr=16000", "--chunk=512", "--overlap=64"
    )
    reference, state, expected = OnnxRuntime(model).run, np.zeros((2, 1, 128), "f"), []
    for window in signals.frames(np.pad(read(voice)[0][:, 0], (64, 511)), 576, 512):
        output, state = reference({"input": window[None], "state": state, "sr": np.array(16000)}).values()
        expected.append(output[0])
    assert_outputs_close({"output": read(tmp_path / "p.wav")[0]}, {"output": np.array(expected)})


def test_the_voice_detection_example(build, models, voice):
    line = [sys.executable, EXAMPLES / "find_speech.py", models / "silero-vad/silero_vad.onnx", voice]
    printed = subprocess.check_output(line, text=True, env=os.environ | {"PYTHONPATH": str(build / "tools/python")})
    spans = np.array(re.findall(r"([\d.]+) to ([\d.]+) s", printed), float)
    assert 1 <= spans.min() < spans.max() <= 6.2
    assert np.diff(spans).sum() > 2.5


def test_the_amplifier_example(build, command, models, tmp_path):
    command(
        "compile", models / "amp-wavenet/amp_wavenet.onnx", "-o", "amp.gmill", "--stream=audio=2", "--single-thread"
    )
    samples = signals.sound("gc", 48000)[96000:106000]
    line = [build / "tools/examples/amplifier", tmp_path / "amp.gmill"]
    done = subprocess.run(line, input=samples.tobytes(), capture_output=True, check=True)
    assert done.stderr == b"latency: 0 samples; real-time safe\n"
    expected = amplified(models, np.pad(samples, (5000, 0)))[5000:]
    assert_outputs_close({"out": np.frombuffer(done.stdout, "f")}, {"out": expected})
