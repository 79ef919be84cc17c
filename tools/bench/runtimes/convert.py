"""Runs a peer's own converter, in their environment: python -m tools.bench.runtimes.convert PEER MODEL SOURCE FOLDER.

The inputs lie beside MODEL, as inputs.npz. SOURCE is the model's name in the zoo, and FOLDER gets the result.
"""

import subprocess
import sys
import tempfile
import traceback
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

# The exit status when the fault is not the model's.
BROKEN = 3


def _pnnx(model: Path, inputs: list[Any], folder: Path) -> None:
    results = [f"ncnnparam={folder / 'model.param'}", f"ncnnbin={folder / 'model.bin'}"]
    # It leaves much else beside the model.
    with tempfile.TemporaryDirectory() as scratch:
        (link := Path(scratch, model.name)).symlink_to(model)
        examples = [f"{scratch}/{index}.npy" for index in range(len(inputs))]
        for path, array in zip(examples, inputs, strict=True):
            np.save(path, array)
        subprocess.run(
            [str(files("pnnx") / "pnnx"), link, f"input={','.join(examples)}", "fp16=0", *results], check=True
        )

    # ncnn can crash on a model that was converted only in part. It is better that it does so here.
    from tools.bench.runtimes.ncnn_net import Net

    Net(folder, inputs, threads=1).run()


def _litert(source: str, inputs: list[Any], folder: Path) -> None:
    import litert_torch
    import torch

    from tools.zoo import networks
    from tools.zoo.catalogue import EXPORTS

    torch.manual_seed(0)
    with torch.no_grad():
        network = getattr(networks, EXPORTS[source].task)(EXPORTS[source].source).network.eval()
    # Its pictures are channels-last, so that it has no transposition to pay for.
    network = litert_torch.to_channel_last_io(network, args=[0]).eval()
    picture = torch.from_numpy(inputs[0]).permute(0, 2, 3, 1).contiguous()
    litert_torch.convert(network, (picture,)).export(str(folder / "model.tflite"))


if __name__ == "__main__":
    peer, model, source, folder = sys.argv[1], Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4])
    arrays = list(np.load(model.with_name("inputs.npz")).values())
    try:
        _pnnx(model, arrays, folder) if peer == "ncnn" else _litert(source, arrays, folder)
    except ImportError:
        traceback.print_exc()
        sys.exit(BROKEN)
