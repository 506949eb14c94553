"""CIDEr-D.

pycocoevalcap's class ties its document frequencies to the pairs that it scores, but CLS scores
other pairs than those that the frequencies come from.
"""

import functools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pycocoevalcap.cider.cider_scorer import precook

from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics

_ORDERS = 4
_SIGMA = 6.0


class _Vector(NamedTuple):
    weights: dict[tuple[str, ...], float]
    norms: list[float]
    bigrams: int  # pycocoevalcap's measure of length


class Cider:
    """Weighs n-grams by their rarity in `documents`, each of which is one row's references."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._documents = len(documents)
        self._frequencies = Counter(
            ngram for texts in documents for ngram in {n for text in texts for n in precook(text)}
        )
        self._cached_vector = functools.lru_cache(maxsize=4096)(self._vector)

    @property
    def is_defined(self) -> bool:
        """False where every n-gram is in every document, so that none has any weight."""
        return any(count < self._documents for count in self._frequencies.values())

    def statistics(self, pairs: Sequence[Pair]) -> Statistics:
        """The CIDEr-D of each prediction against its references."""
        vector = self._cached_vector
        return Statistics.of_mean(
            10
            * sum(_similarity(vector(text), vector(each)) for each in references)
            / len(references)
            for text, references in pairs
        )

    def _vector(self, text: str) -> _Vector:
        weights = {
            ngram: count * math.log(self._documents / self._frequencies.get(ngram, 1))
            for ngram, count in precook(text).items()
        }
        squares = [0.0] * _ORDERS
        for ngram, weight in weights.items():
            squares[len(ngram) - 1] += weight**2
        return _Vector(weights, list(map(math.sqrt, squares)), max(len(text.split()) - 1, 0))


def _similarity(prediction: _Vector, reference: _Vector) -> float:
    cosines = 0.0
    for ngram, weight in prediction.weights.items():
        if other := reference.weights.get(ngram):
            n = len(ngram) - 1
            cosines += min(weight, other) * other / (prediction.norms[n] * reference.norms[n])
    penalty = math.exp(-((prediction.bigrams - reference.bigrams) ** 2) / (2 * _SIGMA**2))
    return penalty * cosines / _ORDERS
