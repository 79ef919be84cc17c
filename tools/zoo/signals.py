"""Real sound, pictures and text, in the forms that models take."""

import json
import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray
from PIL import Image

from tools.zoo.catalogue import ZOO

Array = NDArray[Any]
Arrays = dict[str, Array]

_SENTENCES = [
    "The harbour froze early that year, and the ferry stayed tied up until March.",
    "How do I convert a trained network into a file that runs on a phone?",
    "Yeast needs warmth.",
    "Prices of copper rose by 4.5% on Tuesday after two mines in Chile closed.",
]


def real_file(name: str) -> Path:
    return Path(os.environ["GRAPHMILL_MODELS"], name)


def sound(name: str, rate: int) -> Array:
    samples, own_rate = soundfile.read(real_file(f"inputs/{name}.wav"), frames=1 << 18)
    count = len(samples) * rate // own_rate
    return np.asarray(np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples), np.float32)


def guitar() -> Array:
    """At 48 kHz, from two seconds into the recording."""
    return sound("gc", 48000)[96000:]


def noisy_speech(rate: int) -> Array:
    voice, noise = sound("voice", rate), sound("noise_freesound_573577", rate)
    return voice + np.resize(noise, len(voice)) / 2


def frames(samples: Array, size: int, hop: int) -> Array:
    return np.lib.stride_tricks.sliding_window_view(samples, size)[::hop]


def spectra(samples: Array, size: int, hop: int) -> Array:
    """Under a square-root Hann window."""
    return np.fft.rfft(frames(samples, size, hop) * np.sin(np.pi * np.arange(size) / size)).astype(np.complex64)


def log_bands(samples: Array, bands: int, count: int, hop: int) -> Array:
    """`count` frames of log energies, from about -1 to 1, in bands that widen with pitch."""
    power = np.abs(spectra(np.resize(samples, 512 + (count - 1) * hop), 512, hop)) ** 2
    edges = np.arange(bands) + np.geomspace(1, 250 - bands, bands).astype(int)
    levels = np.log10(np.add.reduceat(power, edges, axis=1) + 1e-10)
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)


def deep_filter_features(count: int) -> Arrays:
    """Band levels and low bins of noisy speech, on about the scales that DeepFilterNet takes."""
    samples = np.resize(noisy_speech(48000), 960 + (count - 1) * 480)
    bins = spectra(samples, 960, 480)[:, :96]
    bins /= np.sqrt(np.abs(bins).mean(0) * 480)
    levels = log_bands(samples, 32, count, 480)
    return {"feat_erb": (levels - levels.mean(0))[None, None], "feat_spec": np.stack([bins.real, bins.imag])[None]}


def picture(name: str, height: int, width: int) -> Array:
    """RGB from 0 to 255, as [1, 3, height, width]."""
    image = Image.open(real_file(f"inputs/{name}.png")).convert("RGB").resize((width, height))
    return np.asarray(image, np.float32).transpose(2, 0, 1)[None]


def imagenet_picture(name: str) -> Array:
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[:, :, None, None]
    return np.asarray((picture(name, 224, 224) / 255 - mean) / deviation)


def _word_pieces(text: str, vocabulary: dict[str, int]) -> Iterator[int]:
    for word in re.findall(r"\w+|\S", text.lower()):
        while word != "##":
            piece = next(word[:end] for end in range(len(word), 0, -1) if word[:end] in vocabulary)
            yield vocabulary[piece]
            word = "##" + word[len(piece) :]


def tokens(batch: int, length: int) -> Arrays:
    """The first text fills the length, and later ones are shorter, so that they are padded."""
    vocabulary = json.loads((ZOO / "minilm-tokenizer.json").read_bytes())["model"]["vocab"]
    ids = np.zeros((batch, length), np.int64)
    for row in range(batch):
        text = _SENTENCES[row % len(_SENTENCES)] if row else " ".join(_SENTENCES * length)
        pieces = [vocabulary["[CLS]"], *islice(_word_pieces(text, vocabulary), length - 2), vocabulary["[SEP]"]]
        ids[row, : len(pieces)] = pieces
    return {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": np.zeros_like(ids)}


def magika_features(content: bytes) -> Array:
    head, tail = content[:4096].lstrip()[:1024], content[-4096:].rstrip()[-1024:]
    return np.array([[*head, *[256] * (2048 - len(head) - len(tail)), *tail]], np.int32)
