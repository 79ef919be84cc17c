"""The sources depend on each other as docs/architecture.md says, and the pages on the design name real files."""

import re

import pytest

from tools.dev.environment import ROOT

TABLE = (ROOT / "docs/architecture.md").read_text().split("## The parts")[1].split("\n## ")[0]
ROWS = [re.findall(r"`(.*?)`", cell) for cell in re.findall(r"^\| (`.*?) \|", TABLE, re.MULTILINE)]
LEVELS = {part: level for level, parts in enumerate(ROWS) for part in parts}


def includes(*folders):
    """Pairs of a source and a header of this project that it includes."""
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.[ch]*")):
        if path.suffix in (".c", ".h", ".cpp", ".hpp"):
            for name in re.findall(r'^#include "(.*/.*)"', path.read_text(), re.MULTILINE):
                yield path.relative_to(ROOT).as_posix(), re.sub("^graphmill/", "runtime/include/graphmill/", name)


def part_of(path):
    if re.fullmatch(r"runtime/(system/)?[^/]*", path):
        return "runtime"
    parts = [part for part in LEVELS if part != "runtime" and path.startswith((f"{part}/", f"{part}."))]
    assert parts, f"docs/architecture.md has no row for {path}"
    return max(parts, key=len)


def test_a_part_includes_only_those_above_it():
    upward = {
        (source, header)
        for source, header in includes("kernels", "runtime", "compiler")
        if part_of(source) != part_of(header) and LEVELS[part_of(source)] <= LEVELS[part_of(header)]
    }
    assert upward == {(f"runtime/ops/{name}.cpp", "runtime/run/executor.hpp") for name in ("control", "loop")}


def test_the_tools_keep_to_the_public_api():
    private = {header for _, header in includes("tools") if not header.startswith(("tools/", "runtime/include/"))}
    assert private == {"runtime/spelling.hpp", "runtime/backends/onednn/loader.hpp"}


@pytest.mark.parametrize("page", ["architecture", "compiler"])
def test_the_page_names_real_files(page):
    paths = re.findall(r"`((?:compiler|kernels|runtime|tests)/[\w/.*]+)`", (ROOT / f"docs/{page}.md").read_text())
    assert paths
    assert [path for path in paths if not [*ROOT.glob(path), *ROOT.glob(f"{path}.hpp")]] == []
