"""The frozen models, and trials: a study's, or generated ones of about the same lengths."""

import functools
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.speed import settings
from benchmarks.speed.cases import Setup
from deper_jax.data.study.trial import Trial
from deper_jax.deper.abstract_models import RoughChat
from deper_jax.deper.frozen import FrozenModels
from deper_jax.models.encoders.encoder import ImageEncoder
from deper_jax.models.hub import Pretrained
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.storage.features import FeatureCache

_WORDS = "a the man woman dog table window red small left behind holding sits on with and".split()  # noqa: SIM905


class _HashingChat(RoughChat):
    """Random weights come without a tokenizer, so each word is hashed to a token."""

    def encode(self, text: str) -> list[int]:
        return [2 + zlib.crc32(word.encode()) % 200 for word in text.split()]


def frozen(setup: Setup) -> FrozenModels:
    """With an empty feature cache."""
    backbone, encoder = _models(setup)
    return FrozenModels(backbone, lambda: encoder, FeatureCache(0))


@functools.cache
def _models(setup: Setup) -> tuple[Backbone, ImageEncoder]:
    config = settings.fields(**settings.deper(setup.model))
    source = Pretrained.find(settings.source(setup, "backbone"))
    chat = None if setup.model == "smolvlm" else _HashingChat(source.config.image_token_id)
    pixels = config.backbone.max_pixels
    backbone = Backbone.load(source, dtype=setup.dtype, max_pixels=pixels, chat=chat)
    encoder = ImageEncoder.load(settings.source(setup, "encoder"), config.encoder.size, setup.dtype)
    _ = backbone.identity, encoder.identity  # Hashing the weights is no part of caching features.
    return backbone, encoder


@functools.cache
def trials(setup: Setup) -> list[Trial]:
    """Those to train on."""
    if setup.study:
        from deper_jax.data.study.study import Study

        return [each for each in Study.load(setup.study).trials if each.split in ("train", None)]
    random, made = np.random.default_rng(0), []
    for number in range(16):
        path = Path(setup.folder, f"{number}.png")
        blocks = Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8))
        blocks.resize((448, 448), Image.Resampling.BICUBIC).save(path)
        for subject in range(16):
            words = random.choice(_WORDS, 1 + int(random.gamma(3, 9)))
            corners = np.sort(random.random((8, 2, 2), np.float32), axis=1).reshape(8, 4)
            made.append(
                Trial(
                    image=path,
                    name=path.name,
                    subject=str(subject),
                    split="train",
                    description=" ".join(words),
                    boxes=np.column_stack([corners, np.full(8, 0.3, np.float32)]),
                )
            )
    return made


def pictures(setup: Setup, count: int) -> list[Path]:
    return list(dict.fromkeys(each.image for each in trials(setup)))[:count]
