"""Builds a wheel that brings every library it needs but the C library."""

from __future__ import annotations

import re
import shutil
import struct
import tempfile
from pathlib import Path

from tools.dev.build import JOBS, strictness
from tools.dev.environment import ROOT, Environment, announce
from tools.dev.notices import add_notices

# environment.yml builds against this version of the C library.
_PLATFORM = "manylinux_2_28_x86_64"


def build_wheel(environment: Environment, python: str, destination: Path) -> None:
    environment.install("wheel")
    announce(f"Building a wheel for {python}")
    folder = ROOT / "build-wheel"
    shutil.rmtree(folder, ignore_errors=True)
    settings = [f"build-dir={folder}", f"compile-args=-j{JOBS}", *(f"setup-args={option}" for option in strictness())]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        pip = ["python", "-m", "pip", "--python", python, "wheel", "--quiet", "--no-deps", "--wheel-dir", work]
        environment.run(*pip, *(f"--config-settings={setting}" for setting in settings), ROOT)
        environment.run("wheel", "tags", "--remove", "--platform-tag", _PLATFORM, *work.glob("*.whl"))
        environment.run("wheel", "unpack", "--dest", work / "files", *work.glob("*.whl"))
        (files,) = (work / "files").iterdir()
        add_notices(environment.prefix, _bundle_libraries(environment, files), next(files.glob("*.dist-info")))
        destination.mkdir(parents=True, exist_ok=True)
        environment.run("wheel", "pack", "--dest-dir", destination, files)


def _bundle_libraries(environment: Environment, files: Path) -> list[Path]:
    """Does auditwheel's job, for the C++ library too: Protocol Buffers needs a newer one than many systems have.

    Returns the originals of the libraries that it copied.
    """
    originals = []
    libraries = files / ".graphmill.mesonpy.libs"
    pending = [path for path in files.rglob("*") if path.is_file() and path.read_bytes().startswith(b"\x7fELF")]
    while pending:
        binary = pending.pop()
        environment.run("strip", "--strip-unneeded", binary)
        edits = []
        for needed in environment.run("patchelf", "--print-needed", binary, capture_output=True).stdout.split():
            original = environment.prefix / "lib" / needed
            if not original.exists():
                continue
            # A name of its own keeps the copy apart from any that the process has loaded already.
            copy = libraries / re.sub(r"\.so", "-graphmill.so", needed, count=1)
            if not copy.exists():
                originals.append(original)
                pending.append(Path(shutil.copy(original, copy)))
            edits += ["--replace-needed", needed, copy.name]
        if "-graphmill.so" in binary.name:
            edits += ["--set-soname", binary.name]
            _weaken_unique_symbols(binary)
        if edits:
            environment.run("patchelf", *edits, binary)
        environment.run("patchelf", "--force-rpath", "--set-rpath", f"$ORIGIN/../{libraries.name}", binary)
    return originals


def _weaken_unique_symbols(library: Path) -> None:
    """The loader keeps one of each GNU_UNIQUE symbol for a whole process, whatever its libraries are called.

    Our C++ library would then share the numbers of its locale's facets with NumPy's, and crash on printing an integer.
    """
    dynamic_symbols, unique, weak = 11, 10, 2
    data = bytearray(library.read_bytes())
    sections, section_size, section_count = struct.unpack_from("<40xQ10xHH", data)
    for section in range(sections, sections + section_count * section_size, section_size):
        kind, start, size, symbol_size = struct.unpack_from("<4xI16xQQ16xQ", data, section)
        if kind == dynamic_symbols:
            for info in range(start + 4, start + size, symbol_size):
                if data[info] >> 4 == unique:
                    data[info] = weak << 4 | data[info] & 15
    library.write_bytes(data)
