"""The manual names only what the headers declare, and the tests call all of it."""

import re

from tests.support.headers import HEADERS, declared
from tools.dev.environment import ROOT

NAME = r"\b(?:gmill|GMILL)_\w+"


def text_of(*paths):
    return "\n".join(path.read_text() for path in paths)


def test_the_manual_names_only_what_is_declared():
    pages = ["bnnsgraph", "builder", "c-api", "real-time"]
    named = set(re.findall(NAME, text_of(*(ROOT / f"docs/{page}.md" for page in pages))))
    assert len(named) > 80
    assert named - set(re.findall(NAME, text_of(*HEADERS.glob("*.h")))) == set()


def test_each_function_of_the_table_and_the_two_main_headers_is_called_by_a_test():
    in_table = set(re.findall(r"gmill_(\w+)", text_of(ROOT / "docs/bnnsgraph.md"))) & set(
        declared(*HEADERS.glob("*.h"))
    )
    tests = text_of(*(path for path in (ROOT / "tests").rglob("*") if path.suffix in (".py", ".c", ".cpp", ".hpp")))
    called = set(re.findall(r"\b(?:gmill_|c\.)(\w+)", tests))
    assert (in_table | set(declared("graphmill.h", "compile.h"))) - called == set()
