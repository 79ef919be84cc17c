"""Gives a wheel the licences of the other projects' code that it holds, from the packages that it was built with."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_Package = dict[str, Any]

# Their headers or archives are part of Graphmill's own binaries.
_COMPILED_IN = "cli11 flatbuffers libprotobuf nanobind nlohmann_json numpy webgpu-headers xsimd xxhash".split()  # noqa: SIM905

_PREFACE = """\
This wheel holds the software below beside Graphmill. The folder of each name has its licence and notices.

The shared libraries are in .graphmill.mesonpy.libs, beside the package. They are conda-forge's builds, stripped and
renamed, with their search paths and the binding of their unique symbols changed. To use another build of one, such as
of a library under the LGPL, copy it over the file of that name. Each recipe gives the sources, patches and commands.
"""


def add_notices(prefix: Path, libraries: Iterable[Path], information: Path) -> None:
    """`libraries` are those of the environment at `prefix` that were copied. `information` is the .dist-info folder."""
    packages = {each["name"]: each for each in map(_read, (prefix / "conda-meta").glob("*.json"))}
    owners = {prefix / file: name for name, package in packages.items() for file in package["files"]}
    names = sorted({*_COMPILED_IN, *(owners[library.resolve()] for library in libraries)})

    folder = information / "licenses/bundled"
    for name in names:
        _copy_licences(prefix, packages, name, folder / name)
    (folder / "NOTICE").write_text("\n".join([_PREFACE, *(_entry(packages[name]) for name in names)]), "utf-8")

    files = sorted(path.relative_to(folder.parent) for path in folder.rglob("*") if path.is_file())
    terms = sorted({"Apache-2.0", *(packages[name]["license"] for name in names)})
    fields = ["License-Expression: " + " AND ".join(f"({term})" if " " in term else term for term in terms)]
    fields += [f"License-File: {file}" for file in files]
    metadata = information / "METADATA"
    text = re.sub(r"(?m)^License-Expression: .*", "\n".join(fields), metadata.read_text("utf-8"), count=1)
    metadata.write_text(text, "utf-8")


def _read(path: Path) -> _Package:
    return dict(json.loads(path.read_bytes()))


def _information(package: _Package) -> Path:
    """Conda leaves this part of a package in its cache."""
    folder = Path(package["extracted_package_dir"], "info")
    if not folder.exists():
        raise SystemExit(f"dev: conda's cache has lost the licence of {package['name']}; make the environment again")
    return folder


def _copy_licences(prefix: Path, packages: dict[str, _Package], name: str, folder: Path) -> None:
    package = packages[name]
    if "GCC-exception" not in package["license"]:
        shutil.copytree(_information(package) / "licenses", folder)
        return
    # GCC's packages have only the exception. The linker's has the licence that it adds to.
    folder.mkdir(parents=True)
    shutil.copy(_information(packages["ld_impl_linux-64"]) / "licenses/COPYING3", folder)
    shutil.copy(prefix / next(file for file in package["files"] if "EXCEPTION" in file), folder)


def _entry(package: _Package) -> str:
    about = _read(_information(package) / "about.json")
    recipe = about.get("extra", {})
    lines = [f"{package['name']} {package['version']}", f"Licence: {package['license']}"]
    if about.get("home"):
        lines.append(f"Home: {about['home']}")
    if recipe.get("remote_url"):
        lines.append(f"Recipe: {recipe['remote_url']} at {recipe['sha']}")
    return "\n  ".join(lines) + "\n"
