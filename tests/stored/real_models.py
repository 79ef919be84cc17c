"""Compiles real models here, for replay.cpp to run on another CPU: python -m tests.stored.real_models FOLDER"""

import shutil
import sys
from itertools import islice
from pathlib import Path

import graphmill

from tests.stored.recording import TOLERANCES, Recording
from tools.zoo.cases import CASES
from tools.zoo.reference import Reference

# Those that take an emulator only seconds.
NAMES = ["amp-wavenet", "amp-lstm", "silero-vad", "dtln-2", "gtcrn", "micro-kws", "yunet"]


def main(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for case in map(CASES.get, NAMES):
        calls = list(islice(case.play(Reference(case.path).run), 3))
        for precision, tolerance in TOLERANCES.items():
            recording = Recording(graphmill.compile(case.path, pins=case.pins, precision=precision))
            for inputs, outputs in calls:
                recording.run({name: x for name, x in inputs.items() if name not in case.pins}, outputs, tolerance)
            recording.save(folder, f"{case.name}-{precision}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
