"""Prints when someone speaks in a sound file, by Silero's voice detector: python find_speech.py MODEL SOUND."""

import sys

import graphmill
import numpy as np
import soundfile

RATE = 16000
HOP = 512
CONTEXT = 64
"""The model takes so many samples of the last call again."""


def main(model: str, sound: str) -> None:
    if (rate := soundfile.info(sound).samplerate) != RATE:
        sys.exit(f"the model takes {RATE} samples a second, but the sound has {rate}")
    stream = graphmill.compile(model, states={"stateN": "state"}, pins={"sr": RATE}).stream()
    window = np.zeros(CONTEXT + HOP, np.float32)
    start, now = None, 0.0
    for block in soundfile.blocks(sound, HOP, dtype="float32", always_2d=True, fill_value=0):
        window = np.concatenate([window[-CONTEXT:], block.mean(1)])
        probability = stream.push({"input": window[None]})["output"].item()
        # Two thresholds keep a doubtful stretch from breaking up.
        if start is None and probability > 0.5:
            start = now
        elif start is not None and probability < 0.35:
            print(f"{start:.2f} to {now:.2f} s")
            start = None
        now += HOP / RATE
    if start is not None:
        print(f"{start:.2f} to {now:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
