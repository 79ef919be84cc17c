"""ncnn and LiteRT, on what their own converters make of a model. They are called through their Python packages."""

import subprocess
from pathlib import Path

import numpy as np

from tools.bench.method.contender import Contender, Job, RefusedError, in_python
from tools.bench.method.staging import cached
from tools.bench.runtimes.convert import BROKEN
from tools.dev.environment import announce, side_environment
from tools.zoo.catalogue import EXPORTS, ZOO
from tools.zoo.signals import Arrays


def _converted(peer: str, job: Job) -> Path:
    """It remembers a refusal too, until its folder is deleted."""

    def convert(folder: Path) -> None:
        environment = side_environment("convert")
        environment.install("convert")
        announce(f"Converting {job.source} for {peer}")
        command = ["python", "-m", "tools.bench.runtimes.convert", peer, job.model, job.source, folder]
        done = environment.run(*command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="ignore")
        if done.returncode == BROKEN:
            raise RuntimeError(f"the converter could not start:\n{done.stdout}")
        if done.returncode != 0:
            (folder / "refusal.log").write_text(done.stdout)

    folder = cached(job.model.with_name(peer), convert)
    if (folder / "refusal.log").exists():
        raise RefusedError(f"the conversion failed: see {folder.relative_to(ZOO)}/refusal.log in the zoo")
    return folder


def ncnn(job: Job, storage: str = "f32") -> Contender:
    from tools.bench.runtimes.ncnn_net import Net

    net = Net(_converted("ncnn", job), list(job.inputs.values()), job.threads, storage)

    def run() -> Arrays:
        results = [np.array(tensor) for tensor in net.run()]
        if [result.size for result in results] != [array.size for array in job.expected.values()]:
            raise RefusedError("its results have other sizes")
        return {name: x.reshape(like.shape) for x, (name, like) in zip(results, job.expected.items(), strict=True)}

    return in_python(net.run, run)


def litert(job: Job) -> Contender:
    """Its interpreter hands the model to XNNPACK."""
    from ai_edge_litert.interpreter import Interpreter

    if job.source not in EXPORTS or "classifier" not in EXPORTS[job.source].task:
        raise RefusedError("it is given only the picture models that come from PyTorch, as its converter takes no ONNX")
    interpreter = Interpreter(str(_converted("litert", job) / "model.tflite"), num_threads=job.threads)
    interpreter.allocate_tensors()
    (picture,), (name,) = job.inputs.values(), job.expected
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], picture.transpose(0, 2, 3, 1))

    def run() -> Arrays:
        interpreter.invoke()
        return {name: interpreter.get_tensor(interpreter.get_output_details()[0]["index"])}

    return in_python(interpreter.invoke, run)
