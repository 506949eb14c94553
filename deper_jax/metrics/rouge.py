"""ROUGE-L. It gives pycocoevalcap's figures, in a fraction of the time that CLS would wait."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics

_BETA = 1.2


def statistics(pairs: Sequence[Pair]) -> Statistics:
    """The ROUGE-L of each prediction against its references."""
    return Statistics.of_mean(_rouge(text, references) for text, references in pairs)


def _rouge(text: str, references: Sequence[str]) -> float:
    words = text.split(" ")
    precision = recall = 0.0
    for length, places in map(_places, references if text else ()):
        common = _longest_common_subsequence(words, length, places)
        precision, recall = max(precision, common / len(words)), max(recall, common / length)
    return precision and (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)


@functools.lru_cache(maxsize=4096)
def _places(text: str) -> tuple[int, dict[str, int]]:
    """The number of words, and for each word an integer with a bit set wherever it stands."""
    words = text.split(" ")
    places: dict[str, int] = defaultdict(int)
    for place, word in enumerate(words):
        places[word] |= 1 << place
    return len(words), places


def _longest_common_subsequence(words: Sequence[str], length: int, places: dict[str, int]) -> int:
    """Returns the subsequence's length, with a row of the usual table in one integer's bits."""
    row = every = (1 << length) - 1
    for word in words:
        if matches := row & places.get(word, 0):
            row = (row + matches) | (row - matches)
    return length - (row & every).bit_count()
