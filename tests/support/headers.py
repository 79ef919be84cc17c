"""What the public headers declare."""

import re

from tools.dev.environment import ROOT

HEADERS = ROOT / "runtime/include/graphmill"


def declared(*headers, returning="[^(]*"):
    """The names of their functions, without `gmill_`."""
    text = "".join((HEADERS / header).read_text() for header in headers)
    return re.findall(rf"GMILL_API {returning}\bgmill_(\w+)\(", text)
