"""What holds for a compile as a whole."""

import graphmill
import numpy as np
import pytest

from tests.compiler import scaling
from tests.compiler.motifs import MOTIFS, random_model
from tests.support.arrays import assert_outputs_close, normal
from tests.support.nets import Net
from tools.zoo.reference import OnnxRuntime


@pytest.mark.parametrize("seed", range(len(MOTIFS)))
def test_the_same_model_gives_the_same_bytes(seed, tmp_path, command):
    net, outputs = random_model(seed, MOTIFS[seed])
    model = net.save(tmp_path / "net.onnx", outputs, symbolic=0.3)
    graphmill.compile(model, tmp_path / "here.gmill")
    command("compile", model, "-o", "elsewhere.gmill")
    assert (tmp_path / "here.gmill").read_bytes() == (tmp_path / "elsewhere.gmill").read_bytes()


def test_a_graph_never_replaces_its_model(tmp_path):
    net = Net()
    model = net.save(tmp_path / "net.onnx", [net.input(3) * 2.0])
    before = model.read_bytes()
    with pytest.raises(graphmill.InvalidArgumentError, match=r"its (own )?model"):
        graphmill.compile(model, model)
    assert model.read_bytes() == before


def test_a_private_graph_file_stays_private(tmp_path):
    net = Net()
    model = net.save(tmp_path / "net.onnx", [net.input(3) * 2.0])
    (path := tmp_path / "net.gmill").touch(0o600)
    graphmill.compile(model, path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_chain_of_thousands_of_nodes_compiles(tmp_path):
    net = Net()
    x = net.input(2, 4)
    expected = net.feeds[x.name]
    for _ in range(1250):
        weights, bias = net.normal(4, 4, scale=0.2), net.normal(4)
        x = net("Tanh", x @ weights + bias) * 0.5
        expected = np.tanh(expected @ weights + bias) * 0.5
    context = graphmill.compile(net.save(tmp_path / "net.onnx", [x])).context()
    np.testing.assert_allclose(context.run(net.feeds)[x.name], expected, atol=1e-5)
    assert len(context.steps()) == 1250


@pytest.mark.parametrize("kind", scaling.KINDS)
@pytest.mark.no_sanitizer("It measures memory.")
def test_memory_grows_with_the_number_of_nodes(kind, tmp_path):
    (_, few), (_, many) = (scaling.cost_of(kind, count, tmp_path) for count in (10, 8000))
    assert many - few < 8000 * 10_000


def test_hundreds_of_tensors_may_be_alive_at_once(tmp_path):
    model = scaling.save_model(scaling.long_skips, 1600, tmp_path / "model.onnx")
    context = graphmill.compile(model).context()
    for batch in 3, 1:
        feeds = {"x": normal(batch, 8, 8)}
        assert_outputs_close(context.run(feeds), OnnxRuntime(model).run(feeds))
