"""The files that the manual's examples speak of. Small models stand in for large ones, under their names."""

import shutil

import coremltools as ct
import graphmill
import numpy as np
import onnx
import onnxruntime
import soundfile
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import types
from coremltools.models.datatypes import Array
from coremltools.models.neural_network import NeuralNetworkBuilder
from PIL import Image

from tests.packaging.manual import ROOT
from tools.zoo import signals

CLASSIFIER = """<ir_version: 8, opset_import: ["": 17]> g (float[n, 3, 224, 224] input) => (float[n, 1000] output) {
    features = Conv<strides = [8, 8]>(input, filters)  means = GlobalAveragePool(features)  rows = Flatten(means)
    ["/head/Gemm"] output = Gemm(rows, weights) }"""

REAL = {
    "silero_vad.onnx": "silero-vad/silero_vad.onnx",
    "vad.onnx": "silero-vad/silero_vad.onnx",
    "amp.onnx": "amp-wavenet/amp_wavenet.onnx",
    "amp_wavenet.onnx": "amp-wavenet/amp_wavenet.onnx",
    "detector.onnx": "yunet/yunet_n_dynamic.onnx",
    "nmp.mlpackage": "basic-pitch/nmp.mlpackage",
    "Model.mlpackage": "basic-pitch/nmp.mlpackage",
    "cat.png": "inputs/chelsea.png",
    "mnist/model.onnx": "mnist/model.onnx",
    "mnist/test_data_set_0/input_0.pb": "mnist/input_0.pb",
    "mnist/test_data_set_0/output_0.pb": "mnist/output_0.pb",
}


def random(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def lay_out(folder, models, zoo):
    links = {name: models / file for name, file in REAL.items()}
    links |= dict.fromkeys(("bert.onnx", "minilm/onnx/model.onnx"), zoo / "minilm.onnx")
    links |= {"minilm/tokenizer.json": zoo / "minilm-tokenizer.json", "graphmill/tools": ROOT / "tools"}
    for name, target in links.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(target)
    _pictures(folder)
    _sounds(folder)
    ids = np.array([[101, 7592, 2088, 102]])
    np.savez(folder / "tokens.npz", input_ids=ids, attention_mask=np.ones_like(ids), token_type_ids=np.zeros_like(ids))


def _pictures(folder):
    model = onnx.parser.parse_model(CLASSIFIER)
    for name, array in {"filters": random(32, 3, 3, 3), "weights": random(32, 1000)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    for name in ("resnet", "model", "decoder"):
        onnx.save(model, folder / f"{name}.onnx")
    graphmill.compile(folder / "resnet.onnx", folder / "resnet.gmill", shapes={"input": [1, 3, 224, 224]})
    shutil.copy(folder / "resnet.gmill", folder / "encoder.gmill")

    picture = Image.open(folder / "cat.png").resize((224, 224))
    picture.save(folder / "cat.jpg")
    image = np.ascontiguousarray(np.asarray(picture, np.float32).transpose(2, 0, 1)[None] / 255)
    np.save(folder / "cat.npy", image)
    image.tofile(folder / "cat.raw")
    np.save(folder / "scores.npy", onnxruntime.InferenceSession(folder / "resnet.onnx").run(None, {"input": image})[0])


def _sounds(folder):
    soundfile.write(folder / "talk.wav", np.pad(signals.sound("voice", 16000), 16000), 16000)
    guitar = signals.sound("gc", 48000)[96000:98000]
    guitar.tofile(folder / "guitar.raw")
    soundfile.write(folder / "guitar.wav", guitar, 48000)
    np.save(folder / "frame.npy", random(1, 576))
    np.save(folder / "zeros.npy", np.zeros((2, 1, 128)))


def add_core_ml(folder, models):
    audio = signals.sound("gc", 22050)[None, :43844, None]
    twin = onnxruntime.InferenceSession(models / "basic-pitch/nmp.onnx")
    (notes,) = twin.run(["StatefulPartitionedCall:1"], {twin.get_inputs()[0].name: audio})
    np.savez(folder / "expected.npz", input_2=audio, Identity_1=notes)

    net = NeuralNetworkBuilder([("image", Array(3, 224, 224))], [("scores", Array(3))], mode="classifier")
    net.add_pooling("means", 1, 1, 1, 1, "AVERAGE", "VALID", "image", "scores", is_global=True)
    net.set_pre_processing_parameters(["image"], is_bgr=True)
    net.set_class_labels(["blue", "green", "red"])
    ct.utils.save_spec(net.spec, str(folder / "Classifier.mlmodel"))

    net = NeuralNetworkBuilder([("features", Array(40))], [("tags", Array(40))])
    net.add_activation("tags", "RELU", "features", "tags")
    ct.utils.save_spec(net.spec, str(folder / "Tagger.mlmodel"))

    specs = [
        mb.TensorSpec((1, 4), types.fp16),
        mb.TensorSpec((1, 4), types.fp16),
        mb.StateTensorSpec((1, 4), types.fp16),
    ]

    @mb.program(specs, opset_version=ct.target.iOS18)
    def decoder(tokens, mask, cache):
        total = mb.coreml_update_state(state=cache, value=mb.add(x=mb.read_state(input=cache), y=tokens))
        return mb.add(x=total, y=mask, name="logits")

    package = ct.convert(decoder, minimum_deployment_target=ct.target.iOS18, skip_model_load=True)
    package.save(str(folder / "Decoder.mlpackage"))
