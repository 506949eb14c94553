"""BLEU, with pycocoevalcap's n-grams and smoothing.

A row of counts holds the matched n-grams of each of the four orders, then all n-grams of each
order, and last the length of the reference that is closest in length.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, precook

from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics

WIDTH = 9
_ORDERS = 4
_TINY, _SMALL = 1e-15, 1e-9

Ngram = tuple[str, ...]


def statistics(pairs: Sequence[Pair]) -> Statistics:
    """The BLEU-4 of each prediction against its references."""
    return of_counts(counts(pairs))


def of_counts(counts: np.ndarray, order: int = _ORDERS) -> Statistics:
    """The BLEU of phrases of up to `order` words."""
    return Statistics(counts, functools.partial(_bleu, order=order))


def counts(pairs: Sequence[Pair]) -> np.ndarray:
    """A row of counts for each prediction against its references."""
    rows = [_counts(text, *_references(references)) for text, references in pairs]
    return np.array(rows, float).reshape(-1, WIDTH)


def held_out_counts(texts: Sequence[str]) -> np.ndarray:
    """A row of counts for each of two or more texts against all the others, in linear time."""
    lengths: Counter[int] = Counter()
    highest: dict[Ngram, int] = defaultdict(int)
    second: dict[Ngram, int] = defaultdict(int)
    for length, ngrams in map(_ngrams, texts):
        lengths[length] += 1
        for ngram, count in ngrams.items():
            second[ngram] = max(second[ngram], min(count, highest[ngram]))
            highest[ngram] = max(highest[ngram], count)
    # A text has either the highest count of an n-gram or at most the second highest. So the second
    # highest clips its count as the highest among the other texts would.
    rows = [_counts(text, lengths - Counter([len(text.split())]), second) for text in texts]
    return np.array(rows, float)


# CLS meets each text of an image many times.
_ngrams = functools.lru_cache(maxsize=4096)(precook)
_references = functools.lru_cache(maxsize=4096)(cook_refs)


def _counts(text: str, lengths: Iterable[int], limits: Mapping[Ngram, int]) -> list[int]:
    length, ngrams = _ngrams(text)
    matched = [0] * _ORDERS
    for ngram in ngrams.keys() & limits.keys():
        matched[len(ngram) - 1] += min(ngrams[ngram], limits[ngram])
    _, closest = min((abs(other - length), other) for other in lengths)
    return [*matched, *(max(0, length - n) for n in range(_ORDERS)), closest]


def _bleu(counts: np.ndarray, order: int) -> np.ndarray:
    matched, guessed = counts[..., :order], counts[..., _ORDERS : _ORDERS + order]
    length, reference_length = counts[..., _ORDERS], counts[..., -1]
    precision = np.prod((matched + _TINY) / (guessed + _SMALL), axis=-1) ** (1 / order)
    brevity = np.exp(np.minimum(0, 1 - (reference_length + _SMALL) / (length + _TINY)))
    return np.where(length + reference_length > 0, precision * brevity, np.nan)
