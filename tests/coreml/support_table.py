"""Rewrites the table of operations in docs/coreml.md: python -m tests.coreml.support_table"""

import re
import textwrap

import coremltools as ct
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry

from tools.dev.environment import ROOT

PAGE = ROOT / "docs/coreml.md"
HEADING = "## The operations of ML Programs\n"
REGISTRY = SSAOpRegistry.core_ops


def supported():
    sources = "".join(path.read_text() for path in (ROOT / "compiler/coreml/ops").glob("*.cpp"))
    tables = "".join(re.findall(r"constexpr Operation table.*?\n};", sources, re.DOTALL))
    # The interface of a classifier stands in for `classify`.
    return {"classify", *re.findall(r'^    \{"(\w+)",', tables, re.MULTILINE)}


def _listed(names):
    return ", ".join(f"`{name}`" for name in sorted(names))


def section():
    groups = {}
    for name in supported() & REGISTRY.keys():
        first = REGISTRY[name][min(REGISTRY[name])]
        version, group = first.__module__.split(".")[-2:]
        group = {"constexpr_ops": "compression", "quantization_ops": "quantization"}.get(group, group)
        groups.setdefault((version.replace("iOS", "iOS "), group.replace("_", " ").capitalize()), []).append(name)
    groups["iOS 18", "States"].append("write_state")
    rows = [f"| {version} | {group} | {_listed(names)} |" for (version, group), names in sorted(groups.items())]
    summary = (
        f"Graphmill supports {len(supported() & REGISTRY.keys())} of the {len(REGISTRY)} operations in the registry of "
        f"coremltools {ct.__version__}, each in all its versions. It refuses {_listed(REGISTRY.keys() - supported())} "
        "and custom layers by name."
    )
    return "\n".join(
        [HEADING, textwrap.fill(summary, 120), "", "| Since | Group | Operations |", "| --- | --- | --- |", *rows, ""]
    )


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(HEADING)[0] + section())
