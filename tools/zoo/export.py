"""Exports a published PyTorch model to ONNX: python -m tools.zoo.export REPOSITORY FILE."""

import sys
import warnings
from pathlib import Path

import torch


def load(repository: str) -> tuple[torch.nn.Module, torch.Tensor]:
    """The network, and an input to trace it with."""
    if repository.startswith("timm/"):
        import timm

        return timm.create_model(repository.removeprefix("timm/"), pretrained=True), torch.rand(1, 3, 224, 224)
    import transformers

    if "whisper" in repository:
        return transformers.WhisperModel.from_pretrained(repository).encoder, torch.rand(1, 80, 3000)
    return transformers.Wav2Vec2ForCTC.from_pretrained(repository), torch.rand(1, 16000)


def export(repository: str, path: Path) -> None:
    model, example = load(repository)
    free_axes = {0: "batch", 1: "samples"} if example.ndim == 2 else {0: "batch"}
    partial = path.with_suffix(".partial")
    torch.onnx.export(
        model.eval(),
        (example,),
        partial,
        input_names=["input"],
        output_names=["output"],
        dynamic_axes={"input": free_axes},
        opset_version=17,
        dynamo=False,
    )
    partial.replace(path)


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    with torch.no_grad():
        export(sys.argv[1], Path(sys.argv[2]))
