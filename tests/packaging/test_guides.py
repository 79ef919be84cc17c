"""Runs the code of every page of the manual, and the examples of the command's help, against the installed build."""

import json
import os
import re
import shutil
from pathlib import Path

import graphmill
import numpy as np
import onnxruntime
import PIL.Image
import pytest

from tests.packaging import props
from tests.packaging.manual import PAGES, ROOT, blocks

# These fetch, build, test or measure the whole project, or need a sound card. The other tests here do the building.
LEFT_OUT = re.compile(r"^ *(\S+=\S+ )?(\./dev|pip|pytest|meson|conda|hf|cd graphmill|arecord)\b.*\n", re.MULTILINE)
DEVICE = os.environ.get("GRAPHMILL_TEST_DEVICE", "gpu:software")

# What a fragment of C may take for granted. Fragments leave out the checks of each status, so one comes at the end.
C_HOST = """
#include <graphmill/compile.h>
#include <stdio.h>
#include <time.h>
%(outside)s
int main(void) {
  gmill_graph *graph, *encoder, *decoder;
  gmill_context* context;
  gmill_compile_options* options;
  gmill_compile_options_make(&options);
  gmill_graph_open("encoder.gmill", 0, &encoder);
  gmill_graph_open("resnet.gmill", 0, &decoder);
  gmill_graph_open("fragment.gmill", 0, &graph);
  gmill_context_make(graph, &context);
  time_t deadline = time(NULL) + 60;
  float in[64] = {0}, out[64];
  const int64_t frames = 64;
  { %(inside)s }
  return *gmill_last_error() && fputs(gmill_last_error(), stderr);
}
"""

# A host of wgpu is only compiled and linked. The GPU's own tests run these calls.
WGPU_HOST = """
#include <graphmill/gpu_commands.h>
void host(WGPUAdapter adapter, WGPUDevice wgpu_device, WGPUCommandEncoder encoder, WGPUBuffer frame, WGPUBuffer screen,
          gmill_context* denoise, gmill_context* upscale, gmill_completion_fn on_done, void* user) {
  gmill_device* device;
  gmill_gpu_commands* commands;
  %s
}
int main(void) {}
"""

# Code for the compiler's own sources is only compiled.
COMPILER_SOURCE = """
#include "compiler/builder/elementwise.hpp"
#include "compiler/passes/pattern.hpp"
#include "compiler/passes/rules.hpp"
namespace gmill::rules { %s }
"""


def c_program(code):
    if "int main(" in code:
        return code
    if "gmill_gpu_encode" in code:
        return WGPU_HOST % code
    parts = {"outside": "", "inside": ""}
    for paragraph in code.split("\n\n"):
        parts["outside" if paragraph.startswith(("#include", "static")) else "inside"] += paragraph + "\n"
    return C_HOST % parts


def one_layer(name):
    builder = graphmill.Builder(name)
    builder.output("y", builder.input("x", (4,)).relu())
    return builder


def python_names():
    """What a fragment of Python may take for granted."""
    image, sequence = np.load("cat.npy"), np.ones((1, 4), np.float16)
    return {
        **{"graphmill": graphmill, "np": np, "PIL": PIL, "graph": graphmill.load("resnet.gmill")},
        **{"image": image, "array": image, "frames": props.random(3, 1, 576), "chunks": props.random(3, 1, 1, 64)},
        **{"prompt": sequence, "causal_mask": sequence, "encoder": one_layer("encode"), "decoder": one_layer("decode")},
        **{"b": graphmill.Builder(), "codes": np.int8([[1, -2], [0, 1]]), "scales": np.float32([0.5, 2])},
    }


@pytest.fixture(scope="module")
def stage(models, zoo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stage")
    props.lay_out(folder, models, zoo)
    return folder


@pytest.fixture
def here(stage, tmp_path, monkeypatch):
    shutil.copytree(stage, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def follow(shell, here, write_model, capsys):
    """Saves each block that names a file, runs the other code, and looks for each block of text in the last output."""

    def run(page):
        shape = "1, 1, n" if page == "real-time" else "n, m"
        result, node = (shape, "Neg(x)") if page == "real-time" else ("n, m, 1", "Unsqueeze(x, last)")
        model = write_model(
            f"g (float[{shape}] x) => (float[{result}] y) <int64[1] last = {{2}}> {{ y = {node} }}", "f"
        )
        graphmill.compile(model, "fragment.gmill", single_thread=page == "real-time")

        libraries = "$(pkg-config --cflags --libs graphmill-compile graphmill-gpu graphmill-onednn) -fopenmp"
        names, printed = python_names(), ""
        for language, file, code in blocks(page):
            code = re.sub(r'(?<=--device )gpu|(?<=")gpu(?=")', DEVICE, code)
            if file:
                Path(file).write_text(code)
            elif language == "text":
                assert code in printed
            elif language == "sh":
                printed = shell(LEFT_OUT.sub("", code), here)
            elif language == "python":
                exec(code, names)
                printed = capsys.readouterr().out
            elif language == "c":
                Path("fragment.c").write_text(c_program(code))
                shell(f"cc -std=c11 -Wall -Werror -Wno-unused fragment.c {libraries} && ./a.out", here)
            elif language == "cpp" and "int main(" in code:
                Path("fragment.cpp").write_text(code)
                shell(f"c++ -std=c++20 fragment.cpp {libraries} && ./a.out", here)
            elif language == "cpp" and any(code in path.read_text() for path in ROOT.glob("compiler/**/*.cpp")):
                pass  # It is quoted from what the build compiles.
            elif language == "cpp":
                Path("fragment.cpp").write_text(COMPILER_SOURCE % code)
                shell(f"c++ -std=c++20 -fsyntax-only -I{ROOT} -I{ROOT}/runtime/include fragment.cpp", here)
            else:
                assert not language, f"nothing runs this block of {language}"
        return names

    return run


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_readme(follow):
    names = follow("README")
    assert distance(np.fromfile("scores.raw", np.float32), np.load("scores.npy")) < 1e-4
    assert distance(names["scores"], np.load("scores.npy")) < 1e-4


def test_getting_started(follow):
    names = follow("getting-started")
    speech = json.loads(Path("speech.json").read_text())["output"]
    assert speech["rate"] == 31.25
    assert max(speech["values"][:30]) < 0.5 < np.median(speech["values"][31:-31])
    assert list(Path("notes").glob("*.npy"))

    reference = onnxruntime.InferenceSession("minilm/onnx/model.onnx")
    for sentence, vector in zip(names["sentences"], names["vectors"], strict=True):
        ids = np.array([names["tokenizer"].encode(sentence, padding=None).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = reference.run(None, feed)[0][0].mean(axis=0)
        assert distance(vector, mean / np.linalg.norm(mean)) < 1e-4


def test_real_time(follow):
    follow("real-time")
    feed = {"audio": np.pad(np.fromfile("guitar.raw", np.float32), (5000, 0))[None, None]}
    expected = onnxruntime.InferenceSession("amp.onnx").run(None, feed)[0][0, 0, 5000:]
    assert distance(np.fromfile("loud.raw", np.float32), expected) < 1e-4


def test_coreml(follow, here, models):
    """Its example with PyTorch is among the wheel's large tests."""
    props.add_core_ml(here, models)
    names = follow("coreml")
    assert names["outputs"]["classLabel"].tolist() == [2]  # The cat is ginger.
    assert names["logits"].tolist() == [[2, 2, 2, 2]]


def test_builder(follow):
    context = graphmill.make_context(follow("builder")["delay"])
    line = np.zeros(4, np.float32)
    outputs = [context.run({"x": np.float32(x), "line": line})["output0"] for x in range(1, 7)]
    assert outputs == [0, 0, 0, 0, 1, 2]


def test_installing(follow, here):
    shutil.copy(ROOT / "tools/examples/run_graph.c", "main.c")
    follow("installing")
    assert (here / "out/host").exists()


def has_code(page):
    return any(block.language and LEFT_OUT.sub("", block.code) for block in blocks(page))


OTHERS = [page for page in PAGES if has_code(page) and f"test_{page.lower().replace('-', '_')}" not in globals()]


@pytest.mark.parametrize("page", OTHERS)
def test_other_pages(follow, page):
    follow(page)


def test_the_examples_in_the_help(shell, here):
    subcommands = re.findall(r"^  ([a-z]+)  ", shell("graphmill --help", here), re.MULTILINE)
    assert len(subcommands) >= 8
    for name in subcommands:
        examples = LEFT_OUT.sub("", shell(f"graphmill {name} --help", here).partition("Examples:\n")[2])
        assert f"graphmill {name}" in examples
        shell(examples.replace("graphmill bench", "graphmill bench --seconds 0"), here)


def test_links_lead_somewhere():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in PAGES.values():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
    assert [name for name in PAGES if name != "README" and f"(docs/{name}.md)" not in PAGES["README"].read_text()] == []
