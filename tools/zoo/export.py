"""Exports PyTorch networks of the catalogue to the zoo: python -m tools.zoo.export FILE..."""

import sys
import warnings
from pathlib import Path
from typing import Any

import torch

from tools.zoo import networks
from tools.zoo.catalogue import EXPORTS, ZOO
from tools.zoo.saving import all_at_once

# When it folds the batch norms of two convolutions of one input, onnxscript 0.5 gives their biases the same name.
_BROKEN_BY_OPTIMISING = {"inception_v3", "ghostnet_050", "res2net50_48w_2s", "resnest14d", "r2plus1d_18"}


def write_onnx(
    recipe: networks.Recipe, destination: Path, exporter: str = "torchscript", optimize: bool = True
) -> None:
    examples = tuple(example for example, _ in recipe.inputs.values())
    free = {name: {axis: x for axis, x in enumerate(labels) if x} for name, (_, labels) in recipe.inputs.items()}
    options: dict[str, Any] = {"dynamo": False, "dynamic_axes": free, "opset_version": 17}
    if exporter == "dynamo":
        shapes = torch.export.ShapesCollection()
        for example, axes in zip(examples, free.values(), strict=True):
            shapes[example] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        options = {"dynamic_shapes": shapes.dynamic_shapes(recipe.network, examples), "verbose": False}
        options["optimize"] = optimize
    with all_at_once(destination) as path:
        torch.onnx.export(
            recipe.network.eval(), examples, path, input_names=list(free), output_names=["output"], **options
        )


def export(file: str) -> None:
    task, source, exporter = EXPORTS[file]
    torch.manual_seed(0)
    write_onnx(getattr(networks, task)(source), ZOO / file, exporter, source not in _BROKEN_BY_OPTIMISING)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with torch.no_grad():
        for name in sys.argv[1:]:
            export(name)
