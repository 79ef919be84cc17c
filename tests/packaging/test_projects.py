"""Other projects link Graphmill through CMake, pkg-config and Meson."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import graphmill
import pytest

from tests.packaging.manual import saved_as

ROOT = Path(__file__).parents[2]
RESULT = "531.5\n642.5\n"

CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(host C)
find_package(graphmill 99 QUIET)
if(graphmill_FOUND)
  message(FATAL_ERROR "a version that is too old was taken")
endif()
find_package(graphmill 0.1 REQUIRED COMPONENTS compile)
foreach(kind graphmill static)
  add_executable(${kind} run_graph.c)
  target_link_libraries(${kind} graphmill::${kind})
endforeach()
add_library(plugin MODULE run_graph.c)
target_link_libraries(plugin graphmill::static)
add_executable(compiler compiler.c)
target_link_libraries(compiler graphmill::compile)
"""

COMPILER = """
#include <graphmill/compile.h>
int main(void) {
  gmill_graph* graph;
  if (gmill_compile_from_file("model.onnx", NULL, NULL, &graph) != GMILL_OK) return 1;
  gmill_graph_destroy(graph);
}
"""


@pytest.fixture
def project(affine, tmp_path):
    shutil.copy(ROOT / "tools/examples/run_graph.c", tmp_path)
    graphmill.compile(affine, tmp_path / "graph.gmill", shapes={"x": [1, 3]}, pins={"shift": 0.5})
    return tmp_path


def test_cmake(shell, project):
    (project / "CMakeLists.txt").write_text(CMAKE)
    (project / "compiler.c").write_text(COMPILER)
    shell("cmake -B out -G Ninja && cmake --build out && out/compiler", project)
    for kind in ("graphmill", "static"):
        assert shell(f"echo 1 10 100 | out/{kind} graph.gmill", project) == RESULT
    assert "libgraphmill" not in shell("ldd out/static out/libplugin.so", project)


def test_static_linking_through_pkg_config(shell, project):
    flags = shell("pkg-config --static --cflags --libs graphmill", project).replace("-lgraphmill", "-l:libgraphmill.a")
    assert shell(f"cc run_graph.c {flags.strip()} && echo 1 10 100 | ./a.out graph.gmill", project) == RESULT


@pytest.fixture
def superproject(project):
    (project / "meson.build").write_text(saved_as("installing", "meson.build"))
    shutil.copy(project / "run_graph.c", project / "main.c")
    (project / "subprojects").mkdir()
    (project / "subprojects/graphmill").symlink_to(ROOT)
    subprocess.run(["meson", "setup", "out", "--force-fallback-for=graphmill"], cwd=project, check=True)
    return project / "out"


def test_a_runtime_only_subproject_looks_for_no_heavy_library_and_is_optimised(superproject):
    found = json.loads((superproject / "meson-info/intro-dependencies.json").read_text())
    assert {each["name"] for each in found} <= {"flatbuffers", "libxxhash", "threads", "xsimd", "graphmill"}
    rules = (superproject / "build.ninja").read_text()
    assert [name for name in ("protobuf", "dnnl", "wgpu", "Catch2") if name in rules] == []
    commands = json.loads((superproject / "compile_commands.json").read_text())
    assert all(" -O2 " in each["command"] for each in commands if each["file"].endswith(".cpp"))


@pytest.mark.large
def test_a_runtime_only_subproject_builds_and_runs(superproject):
    subprocess.run(["ninja", f"-j{len(os.sched_getaffinity(0))}", "host"], cwd=superproject, check=True)
    line = [superproject / "host", superproject.parent / "graph.gmill"]
    assert subprocess.check_output(line, input="1 10 100", text=True) == RESULT
