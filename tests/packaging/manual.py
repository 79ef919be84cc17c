"""Reads the code out of the manual's pages."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}


class Block(NamedTuple):
    language: str
    file: str
    """What the reader is to save it as, if anything. It follows the language on the fence."""
    code: str


def blocks(page):
    found = re.findall(r"^```(\w*) ?(\S*)\n(.*?)^```", PAGES[page].read_text(), re.DOTALL | re.MULTILINE)
    return [Block(*each) for each in found]


def saved_as(page, file):
    return next(block.code for block in blocks(page) if block.file == file)
