"""Asks the plain backbone whether the things that a description names are in the picture.

It answers a direct question better than it keeps to the truth in a sentence of its own.
"""

import functools
from collections.abc import Iterable

import numpy as np

from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.backbone import Backbone, Prompt
from deper_jax.models.vlm.packing import pack_suffixes, pad_prefixes
from deper_jax.models.vlm.vision import ImageTokens

_LEAD, _QUESTION, _YES = "Is there", " {} {} in the image?", "Yes"
_TOGETHER = 2  # A text seldom names more things, and each number would be compiled.


class Witness:
    """The backbone before one picture, which it reads once it is first asked."""

    def __init__(self, backbone: Backbone, image: ImageTokens) -> None:
        self._backbone, self._image, self._chances = backbone, image, dict[str, float]()

    def chance_of(self, names: Iterable[str]) -> float:
        """The probability of a yes for the most doubtful of these things, and 1 for none."""
        names = sorted(names)
        new = [name for name in names if name not in self._chances]
        for start in range(0, len(new), _TOGETHER):
            some = new[start : start + _TOGETHER]
            self._chances |= zip(some, self._ask(some), strict=False)
        return min((self._chances[name] for name in names), default=1.0)

    def _ask(self, names: list[str]) -> list[float]:
        decoder, read = self._backbone.decoder, len(self._lead.ids)
        questions = [_QUESTION.format("an" if n[0] in "aeiou" else "a", n) for n in names]
        prompts = [self._prompt(question, _YES) for question in questions]
        replies = [[*prompt.ids[read + 1 :], *prompt.tail] for prompt in prompts]
        packed = pack_suffixes([prompts[0].ids[read]], [replies], _TOGETHER)
        is_answer = packed.owners != np.pad(packed.owners[:, 1:], [(0, 0), (0, 1)])
        nothing = np.zeros((1, _TOGETHER, 0, decoder.config.width), np.float32)
        answers = packed._replace(owners=packed.owners * is_answer)
        losses, _ = fast_path.reply_losses(decoder, self._prefix, answers, nothing)
        return np.exp(-np.asarray(losses)[0]).tolist()

    def _prompt(self, question: str, answer: str) -> Prompt:
        return self._backbone.prompt([("user", [self._image, _LEAD + question])], answer)

    @functools.cached_property
    def _lead(self) -> Prompt:
        """What all questions begin with, less its last token."""
        one, other = (self._prompt(question, "") for question in (" a", " an"))
        pairs = enumerate(zip(one.ids, other.ids, strict=False))
        return one.part(0, next(place for place, (a, b) in pairs if a != b) - 1)

    @functools.cached_property
    def _prefix(self) -> fast_path.PrefixState:
        return fast_path.read_prefixes(self._backbone.decoder, pad_prefixes([self._lead]))
