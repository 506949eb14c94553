"""Chooses among several descriptions of one picture, for truth and for a person's manner."""

import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from deper_jax.data.text.claims import things_named
from deper_jax.data.text.function_words import FUNCTION_WORDS
from deper_jax.data.text.loops import before_loop
from deper_jax.data.text.vocabulary import words_of
from deper_jax.data.text.wording import TextFrame, Wording, function_words, is_english
from deper_jax.models.vlm.generation import Reply

# Markup, the number of an item in a list, a count of pages, or a second line.
SCRAPS = re.compile(
    r"[*#_<>|\[\]{}\n]|(?:^|(?<=[.!?:] ))\d+[.):](?:\s|$)|\b\d+[.)] (?=[a-z])|-?\b\d+ of \d+\b"
)
_STUTTER = re.compile(r"\b(\w+) \1\b", re.IGNORECASE)

# The weights of what speaks for a candidate, chosen on PhotoBook's validation writers.
_CERTAINTY, _AGREEMENT, _LENGTH, _WORDS, _ECHO, _DOUBT = 1.0, 1.0, 2.0, 2.0, 0.7, 20.0


class Candidate(NamedTuple):
    """A reply, and the frame that it was begun in, if any."""

    reply: Reply
    frame: TextFrame | None

    @property
    def body(self) -> str:
        """What it says, up to any loop or scrap."""
        text = before_loop(self.reply.text, self.reply.truncated)
        text = next(filter(None, (part.strip(" ,;:-") for part in SCRAPS.split(text))), text)
        return self.frame.body_of(text) if self.frame else text

    @property
    def is_broken(self) -> bool:
        text = self.reply.text
        faulty = SCRAPS.search(text) or _STUTTER.search(text) or before_loop(text) != text
        return self.reply.truncated or self.reply.looped or bool(faulty) or not _content(self.body)

    @property
    def text(self) -> str:
        """One that broke off gets no closing, which would make it look whole."""
        if self.frame is None:
            return self.body
        text = self.frame.around(self.body)
        return text.removesuffix(self.frame.closing) if self.reply.truncated else text


def best_of(
    candidates: Sequence[Candidate],
    wording: Wording | None,
    fits: int | None,
    chance_of: Callable[[set[str]], float],
) -> Candidate:
    """The best candidate that is whole and has at most `fits` characters, if there is one.

    `chance_of` says how likely some things are to be in the picture. It is slow, so it is not
    asked about a candidate that could not win anyway.
    """
    if len(candidates) == 1:
        return candidates[0]
    contents = [set(_content(candidate.body)) for candidate in candidates]

    def merit(place: int) -> tuple[tuple[bool, ...], float]:
        candidate, others = candidates[place], contents[:place] + contents[place + 1 :]
        agreement = _agreement(contents[place], others)
        score = _CERTAINTY * _certainty(candidate.reply) + _AGREEMENT * agreement
        score -= _ECHO * (len(_content(candidate.body)) - len(contents[place]))
        if wording is not None and candidate.frame is not None:
            words = max(1, len(candidate.body.split()))
            score -= _LENGTH * abs(math.log(words / candidate.frame.words))
            score += _WORDS * _familiarity(candidate.body, wording)
        fitting = fits is None or len(candidate.text) <= fits
        # One that shares no word with another is off the subject, and only seems beyond doubt.
        return (not candidate.is_broken, fitting, agreement > 0), score

    best, merits = candidates[0], list(map(merit, range(len(candidates))))
    highest: tuple[tuple[bool, ...], float] = (), 0.0
    for place in sorted(range(len(candidates)), key=merits.__getitem__, reverse=True):
        rank, score = merits[place]
        if (rank, score) > highest:
            body = candidates[place].body
            score -= _DOUBT * (1 - chance_of(things_named(body) if is_english([body]) else set()))
        if (rank, score) > highest:
            best, highest = candidates[place], (rank, score)
    return best


def _content(body: str) -> list[str]:
    """The stems of the words that say what is in the picture."""
    return [word[:5].rstrip("s") for word in words_of(body) if word not in FUNCTION_WORDS["en"]]


def _certainty(reply: Reply) -> float:
    return sum(reply.log_probabilities) / max(1, len(reply.log_probabilities))


def _agreement(own: set[str], others: Sequence[set[str]]) -> float:
    """How many of the others say each of its words, on average. What is made up varies."""
    return sum(len(own & other) for other in others) / max(1, len(own) * len(others))


def _familiarity(body: str, wording: Wording) -> float:
    used = function_words(body)
    return sum(word in wording.function_words for word in used) / max(1, len(used))
