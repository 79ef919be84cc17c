"""Fills the zoo with the published models that it lacks."""

from __future__ import annotations

from collections.abc import Iterable

from tools.dev.environment import Environment, announce, side_environment
from tools.zoo.catalogue import DECODERS, DOWNLOADS, VARIANTS, ZOO


def fetch(environment: Environment, files: Iterable[str]) -> None:
    for file in files:
        if (ZOO / file).exists():
            continue
        announce(f"Fetching {file} into {ZOO}")
        if file in DOWNLOADS:
            environment.run("python", "-m", "tools.zoo.download", file)
        elif file in VARIANTS:
            fetch(environment, [VARIANTS[file][0]])
            environment.run("python", "-m", "tools.zoo.variants", file)
        elif file in DECODERS:
            side_environment("export").run("python", "-m", "tools.zoo.export_decoder", file)
        else:
            side_environment("export").run("python", "-m", "tools.zoo.export", file)
