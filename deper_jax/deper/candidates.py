"""Chooses among several descriptions of one picture, for truth and for a person's manner."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from deper_jax.data.text.function_words import FUNCTION_WORDS
from deper_jax.data.text.loops import before_loop
from deper_jax.data.text.vocabulary import words_of
from deper_jax.data.text.wording import Frame, Wording, function_words
from deper_jax.models.vlm.generation import Reply

# Markup, the number of an item in a list, a count of pages, or a second line.
SCRAPS = re.compile(r"[*#_<>|\[\]{}\n]|(?:^|\s)-?\d+[.)](?:\s|$)|\b\d+ of \d+\b")

# The weights of what speaks for a candidate, chosen on PhotoBook's validation writers.
_CERTAINTY, _AGREEMENT, _LENGTH, _WORDS = 1.0, 1.0, 1.0, 1.0


class Candidate(NamedTuple):
    """A reply, and the frame that it was begun in, if any."""

    reply: Reply
    frame: Frame | None

    @property
    def body(self) -> str:
        """What it says, up to any loop or scrap."""
        text = before_loop(self.reply.text, self.reply.truncated)
        text = next(filter(None, (part.strip(" ,;:-") for part in SCRAPS.split(text))), "")
        return self.frame.body_of(text) if self.frame else text

    @property
    def is_broken(self) -> bool:
        text = self.reply.text
        faulty = self.reply.truncated or SCRAPS.search(text) or before_loop(text) != text
        return bool(faulty) or not _content(self.body)

    @property
    def text(self) -> str:
        """One that broke off gets no closing, which would make it look whole."""
        if self.frame is None:
            return self.body
        text = self.frame.around(self.body)
        return text.removesuffix(self.frame.closing) if self.reply.truncated else text


def best_of(
    candidates: Sequence[Candidate], wording: Wording | None, fits: int | None
) -> Candidate:
    """The best candidate that is whole and has at most `fits` characters, if there is one."""
    contents = [_content(candidate.body) for candidate in candidates]

    def merit(place: int) -> tuple[bool, bool, float]:
        candidate, others = candidates[place], contents[:place] + contents[place + 1 :]
        score = _CERTAINTY * _certainty(candidate.reply)
        score += _AGREEMENT * _agreement(contents[place], others)
        if wording is not None and candidate.frame is not None:
            words = max(1, len(candidate.body.split()))
            score -= _LENGTH * abs(math.log(words / candidate.frame.words))
            score += _WORDS * _familiarity(candidate.body, wording)
        return not candidate.is_broken, fits is None or len(candidate.text) <= fits, score

    return candidates[max(range(len(candidates)), key=merit)]


def _content(body: str) -> set[str]:
    """The stems of the words that say what is in the picture."""
    return {word[:5].rstrip("s") for word in words_of(body) if word not in FUNCTION_WORDS["en"]}


def _certainty(reply: Reply) -> float:
    return sum(reply.log_probabilities) / max(1, len(reply.log_probabilities))


def _agreement(own: set[str], others: Sequence[set[str]]) -> float:
    """How many of the others say each of its words, on average. What is made up varies."""
    return sum(len(own & other) for other in others) / max(1, len(own) * len(others))


def _familiarity(body: str, wording: Wording) -> float:
    used = function_words(body)
    return sum(word in wording.function_words for word in used) / max(1, len(used))
