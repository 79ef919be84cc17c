"""What a race needs that does not depend on Graphmill. It is made once, and kept in the zoo."""

import mmap
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from tools.bench.method.contender import Job, Scratch
from tools.zoo.cases import Case
from tools.zoo.catalogue import ZOO
from tools.zoo.reference import Reference
from tools.zoo.saving import all_at_once
from tools.zoo.signals import Arrays


def cached(folder: Path, fill: Callable[[Path], object]) -> Path:
    if not folder.exists():
        with all_at_once(folder) as path:
            path.mkdir()
            fill(path)
    return folder


def with_fixed_inputs(case: Case, inputs: Arrays, path: Path) -> Path:
    """Gives the peers what Graphmill's compiler gets: fixed shapes, and constants for the pins."""
    model = onnx.load(case.path)
    for value in list(model.graph.input):
        if value.name in case.pins:
            model.graph.input.remove(value)
            model.graph.initializer.append(onnx.numpy_helper.from_array(case.pins[value.name], value.name))
        elif value.name in inputs and case.peers_take_fixed_shapes:
            for dim, size in zip(value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=True):
                dim.dim_value = size
    onnx.save(model, path)
    return path


def _checksum(case: Case) -> int:
    with case.path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as model:
        checksum = zlib.crc32(model)
    for call in (*case.feed(), case.pins):
        for array in call.values():
            checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum


def stage(case: Case, threads: int, scratch: Scratch) -> Job:
    """The case's last call, without its pins. The peers keep their conversions beside the job's model."""

    def fill(folder: Path) -> None:
        *_, (inputs, expected) = case.play(Reference(case.path).run)
        inputs = {name: array for name, array in inputs.items() if name not in case.pins}
        np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)
        np.savez(folder / "expected.npz", allow_pickle=False, **expected)
        with_fixed_inputs(case, inputs, folder / "model.onnx")

    folder = cached(ZOO / "staged" / f"{case.name}-{_checksum(case):08x}", fill)
    inputs, expected = (dict(np.load(folder / f"{name}.npz")) for name in ("inputs", "expected"))
    return Job(folder / "model.onnx", inputs, expected, threads, scratch, case.file)
