"""Trained models, compiled unchanged and fed real inputs, against ONNX Runtime and their makers' published results."""

import graphmill
import numpy as np
import onnx
import pytest

from tests.support.arrays import assert_outputs_close
from tests.support.costs import compile_cost
from tools.zoo import signals
from tools.zoo.cases import Case
from tools.zoo.reference import Reference

pytestmark = pytest.mark.usefixtures("models")


def assert_plays_alike(case, run, tolerance=1e-4):
    """Each side carries its own state from call to call, so errors can build up as they would in use."""

    def record(run):
        calls = [outputs for _, outputs in case.play(run)]
        return {name: np.stack([outputs[name] for outputs in calls]) for name in calls[0]}

    assert_outputs_close(record(run), record(Reference(case.path).run), tolerance)


def test_with_no_options(real_case):
    assert_plays_alike(real_case, graphmill.compile(real_case.path).context(threads=2).run)


def test_in_half_precision(real_case):
    assert_plays_alike(real_case, graphmill.compile(real_case.path, precision="half").context(threads=2).run, 5e-3)


def test_with_onednn_for_all_that_it_supports(real_case):
    context = graphmill.compile(real_case.path, pins=real_case.pins).context(threads=2, backend="onednn")
    assert_plays_alike(
        real_case, lambda inputs: context.run({name: inputs[name] for name in inputs.keys() - real_case.pins})
    )
    assert "onednn" in {step.kernel for step in context.steps()}


def test_from_a_file_with_fixed_shapes(real_case, tmp_path):
    first = real_case.feed()[0] | real_case.first_states()
    shapes = {name: array.shape for name, array in first.items()}
    graphmill.compile(real_case.path, tmp_path / "graph.gmill", shapes=shapes, pins=real_case.pins, single_thread=True)
    context = graphmill.load(tmp_path / "graph.gmill").context()
    assert_plays_alike(real_case, lambda inputs: context.run({name: inputs[name] for name in first}))


def test_silero_takes_its_other_branch_at_8_khz():
    frames = signals.frames(signals.noisy_speech(8000), 288, 256)
    feed = [{"input": frame[None]} for frame in frames]
    case = Case("silero", "silero-vad/silero_vad.onnx", lambda: feed, {"stateN": "state"}, {"sr": np.array(8000)})
    assert_plays_alike(case, graphmill.compile(case.path).context().run)


def assert_matches_on_each(path, feeds):
    """One context takes them all."""
    context, reference = graphmill.compile(path).context(), Reference(path)
    for inputs in feeds:
        assert_outputs_close(context.run(inputs), reference.run(inputs))


def test_offline_wavenet_at_several_lengths(models):
    feeds = [{"audio": signals.guitar()[None, None, :length]} for length in (9000, 1, 333)]
    assert_matches_on_each(models / "amp-wavenet/amp_wavenet.onnx", feeds)


def test_yunet_at_several_sizes(models):
    def faces(height, width, *names):
        return {"input": np.concatenate([signals.picture(name, height, width)[:, ::-1].copy() for name in names])}

    feeds = [faces(160, 128, "astronaut"), faces(480, 640, "astronaut"), faces(96, 352, "chelsea", "astronaut")]
    assert_matches_on_each(models / "yunet/yunet_n_dynamic.onnx", feeds)


def test_minilm_at_several_lengths_and_batch_sizes(zoo):
    sizes = [(1, 3), (4, 24), (2, 130), (7, 9), (1, 512), (1, 16)]
    assert_matches_on_each(zoo / "minilm.onnx", [signals.tokens(*size) for size in sizes])


def test_resnet_on_a_batch_and_sees_the_cat(zoo):
    pictures = {"input": np.concatenate([signals.imagenet_picture(name) for name in ("astronaut", "chelsea")])}
    scores = graphmill.compile(zoo / "resnet18.onnx").context().run(pictures)
    assert_outputs_close(scores, Reference(zoo / "resnet18.onnx").run(pictures))
    assert scores["output"][1].argmax() in range(281, 286)  # ImageNet's domestic cats.


def test_mnist_gives_its_published_output(models):
    given, expected = (
        onnx.numpy_helper.to_array(onnx.load_tensor(models / f"mnist/{name}_0.pb")) for name in ("input", "output")
    )
    outputs = graphmill.compile(models / "mnist/model.onnx").context().run({"Input3": given})
    assert_outputs_close(outputs, {"Plus214_Output_0": expected})


@pytest.mark.no_sanitizer("It measures memory.")
def test_compiling_resnet50_takes_less_than_thrice_its_weights(zoo, tmp_path):
    _, peak = compile_cost(zoo / "resnet50.onnx", tmp_path / "graph.gmill")
    assert peak < 3 * (zoo / "resnet50.onnx").stat().st_size


@pytest.mark.parametrize("file", ["gtcrn/gtcrn.onnx", "silero-vad/silero_vad.onnx", "yunet/yunet_n_dynamic.onnx"])
def test_two_processes_write_the_same_bytes(models, command, tmp_path, file):
    command("compile", models / file, "-o", "graph.gmill")
    assert (tmp_path / "graph.gmill").read_bytes() == bytes(graphmill.compile(models / file))
