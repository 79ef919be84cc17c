"""Makes a network that hears which telephone keys were pressed, and a noisy recording for it.

python -m tools.examples.touch_tones FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper, parser

RATE = 8000
SAMPLES_PER_KEY = 800
# A key sounds the tone of its row together with that of its column.
TONES = np.array([697, 770, 852, 941, 1209, 1336, 1477])
KEYPAD = "123456789*0#"

NETWORK = f"""
<ir_version: 8, opset_import: ["": 17]>
touch_tones (float[1, 1, samples] audio) => (int64[1, 1, keys] digits, float[1, keys] confidence) {{
    waves = Conv<strides = [{SAMPLES_PER_KEY}]>(audio, filters)
    power = Mul(waves, waves)
    scores = Conv(power, keypad)
    chances = Softmax<axis = 1>(scores)
    mean = Conv(chances, values)
    nearest = Round(mean)
    digits = Cast<to = {onnx.TensorProto.INT64}>(nearest)
    confidence = ReduceMax<axes = [1], keepdims = 0>(chances)
}}
"""


def _tones_of(digit: int) -> list[int]:
    row, column = divmod(KEYPAD.index(str(digit)), 3)
    return [row, 4 + column]


def _phases() -> NDArray[np.float64]:
    return 2 * np.pi * np.outer(TONES, np.arange(SAMPLES_PER_KEY)) / RATE


def make_model() -> onnx.ModelProto:
    filters = np.concatenate([np.sin(_phases()), np.cos(_phases())]) * 2 / SAMPLES_PER_KEY
    keypad = np.zeros((10, len(TONES)))
    for digit in range(10):
        keypad[digit, _tones_of(digit)] = 100
    model = parser.parse_model(NETWORK)
    constants = {
        "filters": filters[:, None, :],
        "keypad": np.tile(keypad, 2)[:, :, None],
        "values": np.arange(10.0).reshape(1, 10, 1),
    }
    for name, weights in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(weights.astype(np.float32), name))
    return model


def dial(number: str) -> NDArray[np.float32]:
    tones = np.concatenate([np.sin(_phases())[_tones_of(int(digit))].sum(axis=0) / 4 for digit in number])
    noise = np.random.default_rng(0).normal(scale=0.25, size=tones.size)
    audio: NDArray[np.float32] = (tones + noise).astype(np.float32).reshape(1, 1, -1)
    return audio


if __name__ == "__main__":
    folder, number = Path(sys.argv[1]), "5550142"
    onnx.save(make_model(), folder / "touch_tones.onnx")
    np.save(folder / "audio.npy", dial(number))
    print(f"The example listens to a telephone dialling {number} over a noisy line.")
