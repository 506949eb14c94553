"""BLEU from pycocoevalcap's n-gram counts."""

import functools
from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test

from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics

WIDTH = 9
_TINY, _SMALL = 1e-15, 1e-9  # pycocoevalcap's smoothing

_cook_references = functools.lru_cache(maxsize=1024)(cook_refs)


def statistics(pairs: Sequence[Pair]) -> np.ndarray:
    """For each pair: 4 counts of matched n-grams, 4 of all n-grams, and the reference's length."""
    cooked = (cook_test(text, _cook_references(refs), eff="closest") for text, refs in pairs)
    counts = [[*each["correct"], *each["guess"], each["reflen"]] for each in cooked]
    return np.array(counts, float).reshape(-1, WIDTH)


def tally(statistics: np.ndarray, order: int = 4) -> Statistics:
    return Statistics(statistics, functools.partial(_bleu, order=order))


def _bleu(statistics: np.ndarray, order: int) -> np.ndarray:
    matched, guessed = statistics[..., :order], statistics[..., 4 : 4 + order]
    length, reference_length = statistics[..., 4], statistics[..., 8]
    precision = np.prod((matched + _TINY) / (guessed + _SMALL), axis=-1) ** (1 / order)
    brevity = np.exp(np.minimum(0, 1 - (reference_length + _SMALL) / (length + _TINY)))
    return np.where(length + reference_length > 0, precision * brevity, np.nan)
