"""Real sound, pictures and text, in the forms that models take."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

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


def picture(name: str, height: int, width: int) -> Array:
    """RGB from 0 to 255, as [1, 3, height, width]."""
    image = Image.open(real_file(f"inputs/{name}.png")).convert("RGB").resize((width, height))
    return np.asarray(image, np.float32).transpose(2, 0, 1)[None]


def imagenet_picture(name: str) -> Array:
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[:, :, None, None]
    return np.asarray((picture(name, 224, 224) / 255 - mean) / deviation)


def tokens(batch: int, length: int) -> Arrays:
    """The first text fills the length, and later ones are shorter, so that they are padded."""
    tokenizer = Tokenizer.from_file(str(ZOO / "minilm-tokenizer.json"))
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    texts = [" ".join(_SENTENCES * length)] + [_SENTENCES[row % len(_SENTENCES)] for row in range(1, batch)]
    rows = tokenizer.encode_batch(texts)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {name: np.array([getattr(row, field) for row in rows], np.int64) for name, field in fields.items()}


def magika_features(content: bytes) -> Array:
    head, tail = content[:4096].lstrip()[:1024], content[-4096:].rstrip()[-1024:]
    return np.array([[*head, *[256] * (2048 - len(head) - len(tail)), *tail]], np.int32)
