"""CLS, description classification accuracy: Algorithm 3 of DEPER's supplement."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from deper_jax.metrics.rows import Pair, Row
from deper_jax.metrics.statistics import Statistics

Measure = Callable[[Sequence[Pair]], Statistics]

# Relative, since a sentence's BLEU-4 without a matching 4-gram is tiny but still ranks.
_ROUNDING = 1e-12


def contests(rows: Sequence[Row]) -> list[list[int]]:
    """The indices of the rows of each image that has two or more subjects."""
    by_image = defaultdict(list)
    for index, row in enumerate(rows):
        if row.subject is not None:
            by_image[row.image].append(index)
    return [each for each in by_image.values() if len({rows[i].subject for i in each}) > 1]


def chance(rows: Sequence[Row]) -> np.ndarray:
    """Each row's odds of a hit by guessing; NaN for a row in no contest."""
    odds = np.full(len(rows), np.nan)
    for contest in contests(rows):
        odds[contest] = _same_subject(rows[i] for i in contest).mean(axis=1)
    return odds


def hits(
    rows: Sequence[Row], pairs: Sequence[Pair], measure: Measure, *, released: bool = False
) -> np.ndarray:
    """Each row's hit under one measure, or NaN outside a contest. `pairs` are the rows' texts."""
    result = np.full(len(rows), np.nan)
    for contest in contests(rows):
        crossed = [(pairs[j][0], pairs[k][1]) for j in contest for k in contest]
        scores = np.nan_to_num(measure(crossed).per_row()).reshape(len(contest), len(contest))
        own = _same_subject(rows[i] for i in contest)
        result[contest] = (released_hits if released else paper_hits)(scores, own)
    return result


def paper_hits(scores: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Each prediction (a row of `scores`) ranks the references, and a tie shares the hit."""
    best = _best(scores)
    return (best & own).sum(axis=1) / best.sum(axis=1)


def released_hits(scores: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Each reference (a column of `scores`) ranks the predictions, and the first of a tie wins."""
    return own[np.arange(len(own)), _best(scores.T).argmax(axis=1)].astype(float)


def _best(scores: np.ndarray) -> np.ndarray:
    return scores >= scores.max(axis=1, keepdims=True) * (1 - _ROUNDING)


def _same_subject(rows: Iterable[Row]) -> np.ndarray:
    subjects = np.array([row.subject for row in rows])
    return subjects[:, None] == subjects
