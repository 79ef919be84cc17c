"""Cases that only the benchmark runs: large calls, int8 models, and models that nothing was tuned on."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import onnx

from tools.zoo import signals
from tools.zoo.cases import CASES, Case
from tools.zoo.catalogue import ZOO
from tools.zoo.reference import Reference
from tools.zoo.signals import Arrays


def _pictures(batch: int, size: int) -> list[Arrays]:
    """No two are the same."""
    picture = (signals.picture("chelsea", size, size) - 115) / 58
    return [{"input": np.concatenate([np.roll(picture, 7 * index, axis=3) for index in range(batch)])}]


def _text(length: int) -> list[Arrays]:
    tokens = signals.tokens(1, length)
    return [{name: tokens[name] for name in ("input_ids", "attention_mask")}]


def _next_token(file: str) -> list[Arrays]:
    """The last token of the text that the export records, with the cache of all before it."""
    model = onnx.load(ZOO / file)
    record = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    ids = np.array([record["prompt"] + record["greedy"]])
    sizes = {port.name: port.type.tensor_type.shape.dim for port in model.graph.input[1:]}
    empty = {name: np.zeros((1, dims[1].dim_value, 0, dims[3].dim_value), np.float32) for name, dims in sizes.items()}
    results = Reference(ZOO / file).run({"input_ids": ids[:, :-1], **empty})
    return [{"input_ids": ids[:, -1:], **{name: results[name.replace("past", "present")] for name in empty}}]


SCALE = [
    Case("minilm-128-batch-32", "minilm.onnx", lambda: [signals.tokens(32, 128)]),
    Case("resnet50-batch-32", "resnet50.onnx", partial(_pictures, 32, 224)),
    Case("minilm-512", "minilm.onnx", lambda: [signals.tokens(1, 512)]),
    Case("distilgpt2-decoding", "distilgpt2.onnx", partial(_next_token, "distilgpt2.onnx")),
]


def _unseen() -> Iterator[Case]:
    for name in "convnext", "regnet", "densenet", "inception", "ghostnet", "mixnet", "repvgg":
        for size in 96, 320:
            yield Case(f"{name}-{size}", f"{name}-torchscript.onnx", partial(_pictures, 1, size))
    for name in "deit", "mobilevit":
        for batch in 1, 4:
            yield Case(f"{name}-batch-{batch}", f"{name}-torchscript.onnx", partial(_pictures, batch, 224))
    for length in 8, 192:
        yield Case(f"distilbert-{length}", "distilbert-torchscript.onnx", partial(_text, length))


UNSEEN = list(_unseen())


def _quantised(name: str, form: str, file: str) -> Case:
    return replace(CASES[name], name=f"{name}-{form}", file=file, unquantised=CASES[name])


QUANTISED = [
    *(_quantised("micro-kws", form, f"micro-kws/micro_kws_m_static_{form}.onnx") for form in ("qdq", "qoperator")),
    *(_quantised(name, "int8", "minilm-int8.onnx") for name in ("minilm-16", "minilm-128")),
    *(_quantised(name, "qdq", f"{name}-qdq.onnx") for name in ("mobilenetv2", "resnet18", "resnet50")),
]
