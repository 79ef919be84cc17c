"""Writes files so that an interrupted job leaves nothing that could be taken for its result."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def all_at_once(destination: Path) -> Iterator[Path]:
    """Gives a path to write instead. What is written beside it moves first, such as a model's external data."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as folder:
        yield (path := Path(folder, destination.name))
        for written in sorted(path.parent.iterdir(), key=path.__eq__):
            written.replace(destination.parent / written.name)
