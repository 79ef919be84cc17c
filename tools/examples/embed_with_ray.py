"""Embeds each line of some text files with a sentence model, such as MiniLM, on all the cores of a Ray cluster.

python embed_with_ray.py model.onnx tokenizer.json TEXT_FILE_OR_FOLDER PARQUET_FOLDER

It joins the cluster at RAY_ADDRESS, or else starts one that keeps to this machine.
"""

# ruff: noqa: E402
import os
import sys
from pathlib import Path
from typing import Any

IS_LOCAL = os.environ.get("RAY_ADDRESS", "local") in ("", "local")
if IS_LOCAL:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray reads this as it is imported. It then keeps to the loopback address, on Linux too.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"

import graphmill
import numpy as np
import ray
from numpy.typing import NDArray
from tokenizers import Padding, Tokenizer

Batch = dict[str, NDArray[Any]]


class Embedder:
    """One for each core. Those of a node run on the same pages of its object store."""

    def __init__(self, stored_graph: Any, tokenizer: str) -> None:
        self.context = ray.get(stored_graph).context(threads=1)
        self.tokenizer = Tokenizer.from_str(tokenizer).compile()

    def __call__(self, batch: Batch) -> Batch:
        sentences = self.tokenizer.encode_batch(batch["text"].tolist(), padding=Padding())
        ids = np.array([sentence.ids for sentence in sentences])
        mask = np.array([sentence.attention_mask for sentence in sentences])
        results = self.context.run({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
        sums = results["last_hidden_state"].sum(axis=1, where=mask[..., None] == 1)
        return {**batch, "embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


def start_ray() -> None:
    # Ray has no option for this, and asks even with its statistics off.
    if IS_LOCAL and not (Path.home() / "ray_bootstrap_config.yaml").exists():
        sys.exit(
            "Ray would ask the metadata servers of three clouds where it runs. To tell it yourself, run:\n"
            "  echo 'provider: {type: local}' > ~/ray_bootstrap_config.yaml"
        )
    ray.init("local" if IS_LOCAL else None, include_dashboard=False)


def main(model: str, tokenizer: str, texts: str, destination: str) -> None:
    start_ray()
    arguments = ray.put(graphmill.compile(model)), Path(tokenizer).read_text(encoding="utf-8")
    # Reading and writing need a core too.
    pool = ray.data.ActorPoolStrategy(size=max(1, int(ray.cluster_resources()["CPU"]) - 1))
    lines = ray.data.read_text(texts)
    embedded = lines.map_batches(Embedder, fn_constructor_args=arguments, compute=pool, num_cpus=1, batch_size=32)
    embedded.write_parquet(destination)


if __name__ == "__main__":
    main(*sys.argv[1:])
