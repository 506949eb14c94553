"""CLS, description classification accuracy: Algorithm 3 of DEPER's supplement."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from deper_jax.metrics.rows import Pair, Row
from deper_jax.metrics.statistics import Statistics

Measure = Callable[[Sequence[Pair]], Statistics]

# Relative, since a sentence's BLEU-4 without a matching 4-gram is tiny but still ranks.
_ROUNDING = 1e-12
_FIRST_RIVALS = 2


def contests(rows: Sequence[Row]) -> list[list[int]]:
    """Groups the rows' indices by image, for the images that have two or more subjects."""
    by_image = defaultdict(list)
    for index, row in enumerate(rows):
        if row.subject is not None:
            by_image[row.image].append(index)
    return [each for each in by_image.values() if len({rows[i].subject for i in each}) > 1]


def chance(rows: Sequence[Row]) -> np.ndarray:
    """Each row's odds of a hit by guessing, or NaN for a row in no contest."""
    odds = np.full(len(rows), np.nan)
    for contest in contests(rows):
        entries = Counter(rows[i].subject for i in contest)
        odds[contest] = [entries[rows[i].subject] / len(contest) for i in contest]
    return odds


def hits(
    rows: Sequence[Row], pairs: Sequence[Pair], measure: Measure, *, released: bool = False
) -> np.ndarray:
    """Each row's hit under one measure, or NaN outside a contest. `pairs` are the rows' texts."""
    result = np.full(len(rows), np.nan)
    for contest in contests(rows):
        _, subjects = np.unique([str(rows[i].subject) for i in contest], return_inverse=True)
        own = subjects[:, None] == subjects
        scores = _decisive_scores([pairs[i] for i in contest], own, measure, released)
        result[contest] = (released_hits if released else paper_hits)(scores, own)
    return result


def paper_hits(scores: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Returns the hits as the paper defines them.

    Each prediction (a row of `scores`) ranks the references, and a tie shares the hit.
    """
    best = _best(scores)
    return (best & own).sum(axis=1) / best.sum(axis=1)


def released_hits(scores: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Returns the hits as the authors' code computes them.

    Each reference (a column of `scores`) ranks the predictions, and the first of a tie wins.
    """
    return own[np.arange(len(own)), _best(scores.T).argmax(axis=1)].astype(float)


def _decisive_scores(
    pairs: Sequence[Pair], own: np.ndarray, measure: Measure, released: bool
) -> np.ndarray:
    """Scores the [prediction, reference] pairs that decide the hits, and gives -1 to the others.

    One rival that beats the own text settles a miss. So each ranking meets its own texts and its
    likeliest rivals first, in batches that double, and only a hit has to meet them all.
    """
    likeness = _shared_words(pairs)
    scores = np.full(own.shape, -1.0)
    rankings = scores.T if released else scores
    order = np.argsort(np.where(own, -np.inf, -(likeness.T if released else likeness)), axis=1)
    undecided, start, end = np.arange(len(own)), 0, own.sum(axis=1).max() + _FIRST_RIVALS
    while len(undecided) and start < len(own):
        batch = np.broadcast_arrays(undecided[:, None], order[undecided, start:end])
        predictions, references = (each.ravel() for each in batch[:: -1 if released else 1])
        crossed = [(pairs[j][0], pairs[k][1]) for j, k in zip(predictions, references, strict=True)]
        scores[predictions, references] = np.nan_to_num(measure(crossed).per_row())
        undecided = undecided[(_best(rankings[undecided]) & own[undecided]).any(axis=1)]
        start, end = end, 2 * end
    return scores


def _shared_words(pairs: Sequence[Pair]) -> np.ndarray:
    """Returns a rough likeness of each prediction to each reference, from their shared words.

    It sets the order of the work, not the result.
    """
    texts = [text for text, _ in pairs] + [" ".join(references) for _, references in pairs]
    columns: dict[str, int] = {}
    words = [[columns.setdefault(word, len(columns)) for word in text.split()] for text in texts]
    bags = np.zeros((len(texts), len(columns)), np.float32)
    for bag, present in zip(bags, words, strict=True):
        bag[present] = len(present) ** -0.5 if present else 0
    return bags[: len(pairs)] @ bags[len(pairs) :].T


def _best(scores: np.ndarray) -> np.ndarray:
    return scores >= scores.max(axis=1, keepdims=True) * (1 - _ROUNDING)
