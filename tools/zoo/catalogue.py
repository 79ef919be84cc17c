"""The published models that the tests and benchmarks use, by their file names in the zoo: a cache outside git."""

import os
from pathlib import Path
from typing import NamedTuple

ZOO = Path(os.environ.get("GRAPHMILL_ZOO", Path.home() / ".cache/graphmill/zoo"))

# A Hugging Face repository, and a file in it.
DOWNLOADS = {
    "minilm.onnx": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "minilm-int8.onnx": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "minilm-tokenizer.json": ("Xenova/all-MiniLM-L6-v2", "tokenizer.json"),
    "piper.onnx": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro.onnx": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    "kokoro-tokenizer.json": ("onnx-community/Kokoro-82M-v1.0-ONNX", "tokenizer.json"),
}


class Export(NamedTuple):
    task: str
    """Names a recipe in networks.py."""
    source: str
    """A Hugging Face repository with trained weights or, with no slash, an architecture that gets seeded ones."""
    exporter: str = "torchscript"
    """Or "dynamo"."""


# Each of these goes through both of PyTorch's exporters.
NETWORKS = {
    "bert": Export("text_encoder", "google-bert/bert-base-uncased"),
    "distilbert": Export("text_encoder", "distilbert/distilbert-base-uncased"),
    "roberta": Export("text_encoder", "FacebookAI/roberta-base"),
    "mpnet": Export("text_encoder", "sentence-transformers/all-mpnet-base-v2"),
    "gpt2": Export("language_model", "openai-community/gpt2"),
    "t5": Export("translator", "google-t5/t5-small"),
    "vit": Export("picture_encoder", "google/vit-base-patch16-224"),
    "dinov2": Export("any_size_picture_encoder", "facebook/dinov2-small"),
    "detr": Export("detector", "facebook/detr-resnet-50"),
    "whisper-encoder": Export("whisper_encoder", "openai/whisper-tiny"),
    "whisper-decoder": Export("whisper_decoder", "openai/whisper-tiny"),
    "wav2vec2": Export("recogniser", "facebook/wav2vec2-base-960h"),
    "resnet": Export("any_size_classifier", "timm/resnet18.a1_in1k"),
    "mobilenetv2": Export("any_size_classifier", "timm/mobilenetv2_100.ra_in1k"),
    "mobilenetv3": Export("any_size_classifier", "timm/mobilenetv3_small_100.lamb_in1k"),
    "efficientnet": Export("any_size_classifier", "timm/efficientnet_b0.ra_in1k"),
    "convnext": Export("any_size_classifier", "timm/convnext_atto.d2_in1k"),
    "regnet": Export("any_size_classifier", "timm/regnety_002.pycls_in1k"),
    "swin": Export("classifier", "timm/swin_tiny_patch4_window7_224.ms_in1k"),
    "densenet": Export("any_size_classifier", "densenet121"),
    "inception": Export("any_size_classifier", "inception_v3"),
    "ghostnet": Export("any_size_classifier", "ghostnet_050"),
    "res2net": Export("any_size_classifier", "res2net50_48w_2s"),
    "resnest": Export("any_size_classifier", "resnest14d"),
    "repvgg": Export("any_size_classifier", "repvgg_a0"),
    "mixnet": Export("any_size_classifier", "tf_mixnet_s"),
    "nfnet": Export("any_size_classifier", "nf_regnet_b0"),
    "poolformer": Export("any_size_classifier", "poolformer_s12"),
    "deit": Export("classifier", "deit_tiny_distilled_patch16_224"),
    "levit": Export("classifier", "levit_128s"),
    "mobilevit": Export("classifier", "mobilevit_xxs"),
    "gmlp": Export("classifier", "gmlp_ti16_224"),
}

# Other kinds of network, each through one exporter.
OTHER_NETWORKS = {
    "smollm2": Export("language_model", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "deberta": Export("text_encoder", "deberta-v2"),
    "modernbert": Export("text_encoder", "modernbert", "dynamo"),
    "wavlm": Export("recogniser", "wavlm"),
    "segformer": Export("any_size_picture_encoder", "segformer", "dynamo"),
    "deeplab": Export("segmenter", "deeplabv3_mobilenet_v3_large"),
    "ssdlite": Export("box_finder", "ssdlite320_mobilenet_v3_large"),
    "mask-rcnn": Export("box_finder", "maskrcnn_resnet50_fpn"),
    "raft": Export("optical_flow", "raft_small"),
    "r2plus1d": Export("video_classifier", "r2plus1d_18", "dynamo"),
}

# What `pytest -m large` runs. Dynamo takes too long to solve the sizes of MixNet's padding.
WIDE_SUITE = {
    f"{name}-{network.exporter}.onnx": network
    for name, network in [
        *NETWORKS.items(),
        *((name, network._replace(exporter="dynamo")) for name, network in NETWORKS.items() if name != "mixnet"),
        *OTHER_NETWORKS.items(),
    ]
}

EXPORTS = {
    "resnet18.onnx": Export("classifier", "timm/resnet18.a1_in1k"),
    "resnet50.onnx": Export("classifier", "timm/resnet50.a1_in1k"),
    "mobilenetv2.onnx": Export("classifier", "timm/mobilenetv2_100.ra_in1k"),
    "mobilenetv3-small.onnx": Export("classifier", "timm/mobilenetv3_small_100.lamb_in1k"),
    "efficientnet-b0.onnx": Export("classifier", "timm/efficientnet_b0.ra_in1k"),
    "whisper-tiny-encoder.onnx": Export("whisper_encoder", "openai/whisper-tiny"),
    "wav2vec2-base.onnx": Export("recogniser", "facebook/wav2vec2-base-960h"),
    **WIDE_SUITE,
}

# What export_coreml.py converts, each to the files NAME-FORM.
COREML = {
    **{name: NETWORKS[name] for name in ("resnet", "mobilenetv3")},
    "distilbert": Export("plain_text_encoder", NETWORKS["distilbert"].source),
    "vit": Export("picture_logits", NETWORKS["vit"].source),
    "lstm": Export("tagger", "LSTM"),
}
COREML_FORMS = ["float32.mlpackage", "float16.mlpackage", "network.mlmodel"]

# Hugging Face repositories of language models that are exported with a key/value cache.
DECODERS = {"distilgpt2.onnx": "distilbert/distilgpt2"}

# The folder that export_programs.py fills with small Core ML packages.
PROGRAMS = ZOO / "programs"

# Another file of the zoo, and a form of variants.py.
VARIANTS = {
    **{f"{name}-qdq.onnx": (f"{name}.onnx", "qdq") for name in ("mobilenetv2", "resnet18", "resnet50")},
    **{f"minilm-{form}.onnx": ("minilm.onnx", form) for form in ("uint8", "q4", "q8", "bnb4", "float16", "fused")},
    "minilm-fused-int8.onnx": ("minilm-fused.onnx", "int8"),
}

# Those that the quick tests need. The benchmark checks the results of all.
TESTED = ["minilm.onnx", "minilm-tokenizer.json", "piper.onnx", "resnet18.onnx", "resnet50.onnx", "mobilenetv2.onnx"]
