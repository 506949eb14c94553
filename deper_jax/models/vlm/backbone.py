"""A frozen vision-language model, and the prompts that it reads."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax.sharding import Mesh
from jaxtyping import Float, Int

from deper_jax.errors import DeperError
from deper_jax.models.hub import Pretrained
from deper_jax.models.precision import resolve_dtype
from deper_jax.models.sharding import to_host
from deper_jax.models.vlm import qwen2vl, qwen3vl, smolvlm
from deper_jax.models.vlm.chat import Chat, Soft, Turn
from deper_jax.models.vlm.decoder import Decoder
from deper_jax.models.vlm.vision import ImageTokens, Vision

_FAMILIES: dict[str, Callable[..., tuple[Vision, Decoder]]] = {
    "idefics3": smolvlm.load,
    "qwen2_vl": qwen2vl.load,
    "qwen3_vl": qwen3vl.load,
    "smolvlm": smolvlm.load,
}

# In `Prompt.ids`: take the next image feature. In `Prompt.tail`: take soft token k, for SOFT - k.
IMAGE = SOFT = -1


@dataclasses.dataclass(eq=False)
class Lead:
    """The first `length` tokens of several prompts. Their `state` is kept once they are read."""

    length: int
    state: Any = None


@dataclasses.dataclass(frozen=True, eq=False)
class Prompt:
    """A prefix (`ids`) that is the same for every subject, and the text-only `tail` after it.

    The tail begins at the first soft token. Without any, it is the prompt's last token.
    """

    ids: Int[np.ndarray, " prefix"]
    positions: Int[np.ndarray, "prefix 3"]
    features: Float[np.ndarray, "image_tokens features"]
    tail: tuple[int, ...]
    lead: Lead | None = None

    def part(self, start: int, end: int | None = None) -> "Prompt":
        """The prefix from the token `start` up to `end`, at the positions that it has here."""
        first, last = (np.count_nonzero(self.ids[:each] == IMAGE) for each in (start, end))
        span = slice(start, end)
        return Prompt(self.ids[span], self.positions[span], self.features[first:last], self.tail)


@dataclasses.dataclass(frozen=True)
class Backbone:
    pretrained: Pretrained
    chat: Chat
    vision: Vision
    decoder: Decoder
    dtype: np.dtype

    @classmethod
    def load(
        cls,
        name: str | os.PathLike[str] | Pretrained,
        *,
        dtype: str = "auto",
        max_pixels: int | None = None,
        mesh: Mesh | None = None,
        chat: Chat | None = None,
    ) -> "Backbone":
        """`max_pixels` caps the resolution that the model's own preprocessing would choose.

        The language model is loaded straight into its shards on `mesh`, which may span hosts.
        """
        pretrained = Pretrained.find(name)
        kind = pretrained.config.model_type
        if kind not in _FAMILIES:
            raise DeperError(f"{name} is a {kind} model. Backbones: {', '.join(_FAMILIES)}.")
        chat = chat or Chat(pretrained)  # Its faults show before the long wait for the weights.
        vision, decoder = _FAMILIES[kind](pretrained, resolve_dtype(dtype), max_pixels, mesh)
        return cls(pretrained, chat, vision, decoder, resolve_dtype(dtype))

    @property
    def identity(self) -> list[Any]:
        """All that decides an image's features, but for the image."""
        config = self.pretrained.read_json("config.json")
        return [self.pretrained.fingerprint, config, self.vision.settings, self.dtype.name]

    def word_embedding(self, word: str) -> Float[np.ndarray, " width"]:
        """The mean embedding of a word's tokens, as it stands within a sentence."""
        ids = np.array(self.chat.encode(f" {word}"))
        return to_host(self.decoder.embedding(ids)).astype(np.float32).mean(axis=0)

    def prompt(self, turns: Sequence[Turn], begun: str = "") -> Prompt:
        """The prompt for the reply to `turns`, or for its rest if it has `begun` with a text."""
        items = self.chat.render(turns) + (self.chat.encode_start(begun) if begun else [])
        cut = next((i for i, item in enumerate(items) if isinstance(item, Soft)), len(items) - 1)

        ids: list[int] = []
        positions = []
        features = [np.zeros((0, self.decoder.config.feature_width), self.dtype)]
        start = 0
        for item in items[:cut]:
            if isinstance(item, ImageTokens):
                span, offsets = self.vision.layout(item, self.chat.encode_markup)
                ids += [IMAGE if token == self.chat.image_id else token for token in span]
                features.append(item.features)
            else:
                assert isinstance(item, int)
                ids.append(item)
                offsets = np.zeros((1, 3), int)
            positions.append(start + offsets)
            start += offsets.max() + 1

        tail: list[int] = []
        for item in items[cut:]:
            if isinstance(item, ImageTokens):
                raise DeperError("The subject token must come after the prompt's last image.")
            tail += range(SOFT, SOFT - item.tokens, -1) if isinstance(item, Soft) else [item]
        return Prompt(
            np.array(ids), np.concatenate(positions), np.concatenate(features), tuple(tail)
        )
