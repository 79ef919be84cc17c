"""The suites: each model, and how it is fed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx

from tools.zoo import signals
from tools.zoo.catalogue import ZOO
from tools.zoo.signals import Array, Arrays

_GUITAR_HOP = 64


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    """In the folder of real models if it has a folder of its own, and otherwise in the zoo."""
    feed: Callable[[], list[Arrays]]
    """The inputs of successive calls, without states and pins."""
    states: dict[str, str] = field(default_factory=dict)
    """Outputs, and the inputs that they become in the next call."""
    pins: Arrays = field(default_factory=dict)
    """Inputs that a host would fix when it compiles."""
    peers_take_fixed_shapes: bool = True
    offline: str | None = None
    """A form of the model that streams by itself, along the last axis of its input."""
    unquantised: "Case | None" = None

    @property
    def is_in_zoo(self) -> bool:
        return "/" not in self.file

    @property
    def path(self) -> Path:
        return ZOO / self.file if self.is_in_zoo else signals.real_file(self.file)

    def first_states(self) -> Arrays:
        """Zeros, with a batch of one."""
        ports = onnx.load(self.path).graph.input if self.states else []
        sizes = {port.name: port.type.tensor_type.shape.dim for port in ports}
        return {name: np.zeros([n.dim_value or 1 for n in sizes[name]], np.float32) for name in self.states.values()}

    def pushes(self) -> list[Arrays]:
        """The inputs for a stream. An automatic one is given no sample twice."""
        first, *rest = self.feed()
        fresh = slice(-_GUITAR_HOP if self.offline else None, None)
        return [
            {name: np.array(x, order="C") for name, x in call.items()}
            for call in (first, *({name: x[..., fresh] for name, x in call.items()} for call in rest))
        ]

    def play(self, run: Callable[[Arrays], Arrays]) -> Iterator[tuple[Arrays, Arrays]]:
        """Yields the inputs and outputs of each call, carrying the state along."""
        state = self.first_states()
        for fresh in self.feed():
            inputs = {name: np.array(value, order="C") for name, value in (fresh | state | self.pins).items()}
            outputs = run(inputs)
            state = {name: outputs[output] for output, name in self.states.items()}
            yield inputs, outputs


def _calls(name: str, rows: Array, *shape: int) -> list[Arrays]:
    return [{name: row.reshape(shape)} for row in rows[:100]]


def _guitar(size: int) -> Array:
    return signals.frames(signals.guitar(), size, _GUITAR_HOP)


def _speech(size: int, hop: int) -> Array:
    return signals.frames(signals.noisy_speech(16000)[8000:], size, hop)


def _silero() -> list[Arrays]:
    return _calls("input", _speech(576, 512), 1, 576)


def _gtcrn() -> list[Arrays]:
    return _calls("mix", signals.spectra(signals.noisy_speech(16000), 512, 256).view(np.float32), 1, 257, 1, 2)


def _classifier(name: str) -> Case:
    return Case(name, f"{name}.onnx", lambda: [{"input": signals.imagenet_picture("chelsea")}])


STREAMING = [
    Case(
        "amp-wavenet",
        "amp-wavenet/amp_wavenet_cached.onnx",
        lambda: _calls("audio", _guitar(64), 1, 1, 64),
        {f"cache{layer}_out": f"cache{layer}" for layer in range(20)},
        offline="amp-wavenet/amp_wavenet.onnx",
    ),
    Case(
        "amp-lstm",
        "amp-lstm/amp_lstm32.onnx",
        lambda: _calls("input", _guitar(64), 64, 1, 1),
        {"70": "onnx::LSTM_1", "71": "onnx::LSTM_2"},
    ),
    Case(
        "silero-vad",
        "silero-vad/silero_vad.onnx",
        _silero,
        {"stateN": "state"},
        {"sr": np.array(16000)},
        peers_take_fixed_shapes=False,  # ONNX Runtime crashes on this file when they are fixed.
    ),
    Case("silero-vad-fixed", "silero-vad/silero_vad_openvino_16k.onnx", _silero, {"stateN": "state"}),
    Case(
        "dtln-1",
        "dtln/model_1.onnx",
        lambda: _calls("input_2", np.abs(np.fft.rfft(_speech(512, 128))), 1, 1, 257),
        {"tf_op_layer_stack_2": "input_3"},
    ),
    Case(
        "dtln-2",
        "dtln/model_2.onnx",
        lambda: _calls("input_4", _speech(512, 128), 1, 1, 512),
        {"tf_op_layer_stack_5": "input_5"},
    ),
    Case(
        "gtcrn",
        "gtcrn/gtcrn.onnx",
        _gtcrn,
        {f"{name}_out": name for name in ("conv_cache", "tra_cache", "inter_cache")},
    ),
    Case(
        "steerable-nafx",
        "steerable-nafx/steerable-nafx-libtorch-dynamic.onnx",
        lambda: _calls("input", _guitar(13332 + 64)[:3], 1, 1, -1),
        offline="steerable-nafx/steerable-nafx-libtorch-dynamic.onnx",
    ),
]

WHOLE_INPUT = [
    Case(
        "micro-kws",
        "micro-kws/micro_kws_m_static_fp32.onnx",
        lambda: [
            {"serving_default_input:0": signals.log_bands(signals.sound("voice", 16000), 40, 49, 320).reshape(1, -1)}
        ],
    ),
    Case("yunet", "yunet/yunet_n_dynamic.onnx", lambda: [{"input": signals.picture("astronaut", 320, 320)[:, ::-1]}]),
    Case(
        "magika",
        "magika/model.onnx",
        lambda: [{"bytes": signals.magika_features(signals.real_file("magika/config.min.json").read_bytes())}],
    ),
    Case(
        "basic-pitch",
        "basic-pitch/nmp.onnx",
        lambda: [{"serving_default_input_2:0": signals.sound("gc", 22050)[None, -43844:, None]}],
    ),
    *map(_classifier, ["mobilenetv3-small", "mobilenetv2", "efficientnet-b0", "resnet18", "resnet50"]),
    Case("minilm-16", "minilm.onnx", lambda: [signals.tokens(1, 16)]),
    Case("minilm-128", "minilm.onnx", lambda: [signals.tokens(1, 128)]),
    Case(
        "whisper-tiny-encoder",
        "whisper-tiny-encoder.onnx",
        lambda: [{"input": signals.log_bands(signals.sound("voice", 16000), 80, 3000, 160).T[None]}],
    ),
    Case("wav2vec2-base", "wav2vec2-base.onnx", lambda: [{"input": signals.sound("voice", 16000)[None, :64000]}]),
]

CASES = {case.name: case for case in STREAMING + WHOLE_INPUT}
