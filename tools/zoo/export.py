"""Exports a published PyTorch model to ONNX. Runs in the `export` environment: python export.py REPOSITORY FILE."""

import sys
from pathlib import Path

import torch


def image_classifier(repository: str) -> tuple[torch.nn.Module, torch.Tensor]:
    import timm

    name = repository.removeprefix("timm/")
    example = torch.rand(1, 3, 224, 224)
    # A name with no tag after a dot has no published weights behind it.
    if "." in name:
        return timm.create_model(name, pretrained=True), example
    model = timm.create_model(name)
    # Fresh batch statistics let activations die away. Measured ones keep each layer at the scale of a trained one.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    coarse = torch.randn(16, 3, 14, 14)
    model.train()(torch.nn.functional.interpolate(coarse, size=224, mode="bilinear") + torch.randn(16, 3, 224, 224) / 4)
    return model, example


def load(repository: str) -> tuple[torch.nn.Module, torch.Tensor]:
    """The network, and an input to trace it with."""
    if repository.startswith("timm/"):
        return image_classifier(repository)
    import transformers

    if "whisper" in repository:
        return transformers.WhisperModel.from_pretrained(repository).encoder, torch.rand(1, 80, 3000)
    return transformers.Wav2Vec2ForCTC.from_pretrained(repository), torch.rand(1, 16000)


def export(repository: str, path: Path) -> None:
    torch.manual_seed(0)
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
    with torch.no_grad():
        export(sys.argv[1], Path(sys.argv[2]))
