"""Exports a language model with a key/value cache: python -m tools.zoo.export_decoder FILE.

The model's metadata records a prompt, and the tokens that PyTorch chooses greedily after it.
"""

import json
import sys
import warnings
from pathlib import Path

import onnx
import torch
import transformers

from tools.zoo.catalogue import DECODERS, ZOO
from tools.zoo.saving import all_at_once

_PROMPT = "The harbour froze early that year, and the ferry"
_TOKENS = 100


def export(repository: str, path: Path) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(repository, attn_implementation="eager").eval()
    prompt = transformers.AutoTokenizer.from_pretrained(repository)(_PROMPT, return_tensors="pt").input_ids
    tokens = prompt
    for _ in range(_TOKENS):
        tokens = torch.cat([tokens, model(tokens, use_cache=False, logits_to_keep=1).logits.argmax(-1)], 1)

    def step(ids: torch.Tensor, *past: torch.Tensor) -> list[torch.Tensor]:
        cache = transformers.DynamicCache()
        for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, layer)
            cache.layers[layer].keys, cache.layers[layer].values = keys, values
        positions = torch.arange(past[0].shape[2] + ids.shape[1])
        own = positions[past[0].shape[2] :]
        mask = torch.where(positions <= own[:, None], 0.0, -1e9)[None, None]
        logits = model(ids, past_key_values=cache, position_ids=own[None], attention_mask=mask).logits
        return [logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))]

    wrapper = torch.nn.ModuleList([model])
    wrapper.forward = step
    config = model.config
    names = [f"{layer}.{kind}" for layer in range(config.n_layer) for kind in ("key", "value")]
    torch.onnx.export(
        wrapper.eval(),
        (prompt, *(torch.rand(1, config.n_head, 3, config.n_embd // config.n_head) for _ in names)),
        path,
        input_names=["input_ids", *(f"past.{name}" for name in names)],
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamic_axes={"input_ids": {0: "batch", 1: "new"}} | {f"past.{n}": {0: "batch", 2: "past"} for n in names},
        opset_version=17,
        dynamo=False,
    )
    exported = onnx.load(path)
    record = {"prompt": prompt[0].tolist(), "greedy": tokens[0, -_TOKENS:].tolist()}
    onnx.helper.set_model_props(exported, {key: json.dumps(value) for key, value in record.items()})
    onnx.save(exported, path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with torch.no_grad(), all_at_once(ZOO / sys.argv[1]) as path:
        export(DECODERS[sys.argv[1]], path)
