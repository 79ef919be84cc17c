"""The Python package installs, and its wheel works away from the environment that built it."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.packaging.manual import ROOT, blocks
from tools.dev.environment import side_environment

# Each library is imported and used in the order given, and then used again beside all the others.
SCRIPT = """
import importlib, json, sys

def use(module, model):
    import numpy as np
    x, shift = np.float32([[1, 10, 100]]), np.array(1, np.float32)
    if module.__name__ == "onnx":
        return module.checker.check_model(module.load(model))
    if module.__name__ == "torch":
        layer = module.ones(300, 300)
        assert (layer @ layer).sum().item() == 300**3
        return
    assert module.InferenceSession(model).run(None, {"x": x, "shift": shift})[0].tolist() == [[532, 643]]
    if module.__name__ == "graphmill":
        context = module.compile(model, pins={"shift": 1}).context(backend="onednn")
        assert context.run({"x": x})["y"].tolist() == [[532, 643]]
        assert "onednn" in [step.kernel for step in context.steps()]
        assert module.devices()[0].name == "cpu"

for name in 2 * sys.argv[2:]:
    use(importlib.import_module(name), sys.argv[1])
print(json.dumps([line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps")]))
"""


class Home:
    """A new virtual environment, whose programs see none of this process's variables."""

    def __init__(self, python, folder):
        self.folder = folder
        subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)

    def install(self, *packages):
        pip = [sys.executable, "-m", "pip", "--python", self.folder / "bin/python", "install", "--quiet"]
        subprocess.run([*pip, "--no-compile", "--root-user-action=ignore", *packages], check=True)

    def run(self, program, *arguments):
        variables = {"PATH": f"{self.folder / 'bin'}{os.pathsep}{os.defpath}", "ORT_DISABLE_TELEMETRY": "1"}
        return subprocess.check_output([program, *arguments], cwd=self.folder, env=variables, text=True)

    def find(self, pattern):
        return next(self.folder.glob(f"lib/*/site-packages/{pattern}"))


@pytest.fixture
def home(tmp_path):
    subprocess.run([sys.executable, ROOT / "dev", "wheel", "--dist", tmp_path], check=True)
    home = Home(side_environment("bare").prefix / "bin/python", tmp_path / "home")
    home.install(*tmp_path.glob("*.whl"), "onnx", "onnxruntime")
    return home


def check_both_orders(home, model, *others):
    for order in (("graphmill", *others), (*others, "graphmill")):
        mapped = json.loads(home.run("python", "-c", SCRIPT, model, *order))
        assert [path for path in mapped if "libgraphmill-gpu" in path]
        assert [path for path in mapped if path.startswith((sys.prefix, str(ROOT / "build")))] == []


def check_licences(home, libraries):
    (distribution,) = importlib.metadata.distributions(name="graphmill", path=[home.find("graphmill").parent])
    folder = home.find("graphmill-*.dist-info/licenses")
    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    assert set(distribution.metadata.get_all("License-File")) == files
    assert "LGPL-2.1-or-later" in distribution.metadata["License-Expression"]

    def text_of(package):
        return "".join(path.read_text(errors="replace") for path in (folder / "bundled" / package).glob("[A-Z]*"))

    for package in ("libsndfile", "libexif", "mpg123", "lame"):
        assert re.search("GNU (LESSER|LIBRARY) GENERAL PUBLIC LICENSE", text_of(package))
    assert re.search("GNU GENERAL PUBLIC LICENSE", text_of("libstdcxx"))
    assert re.search("RUNTIME LIBRARY EXCEPTION", text_of("libstdcxx"))

    packages = re.findall(r"^(\S+) [\d.]+\S*$", (folder / "bundled/NOTICE").read_text(), re.MULTILINE)
    covered = set()
    for package in packages:
        assert len(text_of(package)) > 500, package
        (record,) = Path(sys.prefix).glob(f"conda-meta/{package}-[0-9]*.json")
        covered |= {Path(file).name.partition(".so")[0] for file in json.loads(record.read_bytes())["files"]}
    bundled = {path.name.partition("-graphmill.so")[0] for path in libraries.glob("*-graphmill.so*")}
    assert bundled
    assert bundled <= covered


def test_the_wheel_is_whole(home, affine):
    check_both_orders(home, affine, "onnx", "onnxruntime")
    command = "graphmill", "run", affine, "--input", "shift=1", "--random", "--shape", "x=1x3"
    assert "y: float32 [1, 2]" in home.run(*command)
    assert home.find("graphmill/py.typed") and home.find("graphmill/_core.pyi")

    libraries = home.find(".graphmill.mesonpy.libs")
    binaries = [home.find("graphmill/_core*.so"), home.find("graphmill/graphmill"), *libraries.glob("libgraphmill*")]
    assert len(binaries) == 6
    for name, path in re.findall(r"([\w+-]+)\.so\S* => (.*)", home.run("ldd", *binaries)):
        assert path.startswith(str(home.folder)) or name in {"libc", "libm", "libpthread", "libdl", "librt"}, path
    check_licences(home, libraries)

    # The LGPL lets a user put in another build of a library.
    shutil.copy(Path(sys.prefix, "lib/libexif.so"), next(libraries.glob("libexif*")))
    assert "y: float32 [1, 2]" in home.run(*command)


@pytest.mark.large
def test_the_wheel_works_beside_pytorch(home, affine):
    home.install("torch", "coremltools", "pytest")
    check_both_orders(home, affine, "torch", "onnx", "onnxruntime")
    (example,) = (block.code for block in blocks("coreml") if block.file == "test_model.py")
    (home.folder / "test_model.py").write_text(example)
    home.run("pytest", "test_model.py")


@pytest.mark.large
def test_pip_installs_the_last_commit_in_the_build_environment(affine, tmp_path):
    home = Home(sys.executable, tmp_path / "home")
    home.install(f"git+{ROOT.as_uri()}")
    assert home.find("graphmill").parent.is_relative_to(home.folder)
    home.run("python", "-c", SCRIPT, affine, "graphmill")
    assert "y: float32 [1, 2]" in home.run("graphmill", "run", affine, "--random", "--shape", "x=1x3")
