"""What can be checked for macOS and Windows on another system: that the libraries compile and link."""

from __future__ import annotations

import re

from tools.dev.build import JOBS, configure, strictness
from tools.dev.environment import ROOT, Environment, side_environment
from tools.dev.variants import write_if_changed

_MACOS = "aarch64-macos.13.3"


def build_for_macos(environment: Environment) -> None:
    """The runtime and the GPU back end."""
    zig = side_environment("zig")
    folder, headers = zig.prefix / "wgpu", environment.prefix / "include"
    for name in ("webgpu.h", "wgpu.h"):
        write_if_changed(folder / name, (headers / name).read_text())
    # The linker needs only the names of wgpu's functions.
    names = sorted(
        {*re.findall(r"\b(wgpu[A-Z]\w+)\(", (folder / "webgpu.h").read_text() + (folder / "wgpu.h").read_text())}
    )
    write_if_changed(folder / "names.c", "".join(f"void {name}(void) {{}}\n" for name in names))
    zig.run("zig", "cc", "-target", _MACOS, "-shared", folder / "names.c", "-o", folder / "libwgpu_native.dylib")
    _build(environment, "darwin", _MACOS, "-Dgpu=enabled", [f"-isystem{folder}"], [f"-L{folder}"])


def build_for_windows(environment: Environment) -> None:
    """The runtime."""
    # Zig turns off whatever no flag names, even the 512 bits of AVX-512. And with Meson's own flags, an undefined
    # symbol would be only a warning.
    _build(
        environment,
        "windows",
        "x86_64-windows-gnu",
        "-Dgpu=disabled",
        ["-mevex512"],
        ["-Wl,--no-allow-shlib-undefined"],
    )


def _build(environment: Environment, system: str, target: str, gpu: str, flags: list[str], link: list[str]) -> None:
    zig = side_environment("zig").prefix
    cpu = target.partition("-")[0]
    description = zig / f"{system}.ini"
    write_if_changed(
        description,
        f"""\
[host_machine]
system = '{system}'
cpu_family = '{cpu}'
cpu = '{cpu}'
endian = 'little'

[binaries]
c = ['{zig}/bin/zig', 'cc', '-target', '{target}']
cpp = ['{zig}/bin/zig', 'c++', '-target', '{target}']
ar = ['{zig}/bin/zig', 'ar']
pkg-config = 'pkg-config'

[properties]
pkg_config_libdir = ['{environment.prefix}/lib/pkgconfig', '{environment.prefix}/share/pkgconfig']
""",
    )
    options = [
        f"-Dcpp_args={[*flags, '-g0', '-fno-sanitize=undefined', *(['-Werror'] if strictness() else [])]}",
        f"-Dcpp_link_args={link}",
        "-Doptimization=0",
        "-Dwerror=false",  # Meson would pass it to Zig's linker too, which has no such option.
        *(f"-D{x}=disabled" for x in ("compiler", "tools", "tests", "onednn")),
    ]
    folder = ROOT / f"build-{system}"
    configure(environment, folder, f"--cross-file={description}", gpu, *options)
    environment.run("ninja", "-C", folder, f"-j{JOBS}")
