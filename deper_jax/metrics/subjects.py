"""How well a trial's embedding tells who made it."""

from collections.abc import Sequence

import numpy as np

from deper_jax.metrics.statistics import Statistics


def subject_f1(true: Sequence[str], predicted: Sequence[str]) -> Statistics:
    """The F1 of naming each trial's subject, macro-averaged over the subjects in `true`."""
    subjects = np.unique(true)
    is_true, is_predicted = (np.array(each)[:, None] == subjects for each in (true, predicted))
    counts = np.hstack([is_true & is_predicted, is_true, is_predicted])
    return Statistics(counts.astype(float), _macro_f1)


def nearest(queries: np.ndarray, known: np.ndarray) -> np.ndarray:
    """For each row of `queries`, the row of `known` with the highest cosine."""
    lengths = np.linalg.norm(known, axis=-1, keepdims=True).clip(1e-12)
    return np.argmax(queries @ (known / lengths).T, axis=-1)


def _macro_f1(counts: np.ndarray) -> np.ndarray:
    hits, true, predicted = np.split(counts, 3, axis=-1)
    f1 = 2 * hits / np.maximum(true + predicted, 1)
    with np.errstate(invalid="ignore"):
        return f1.sum(-1) / (true > 0).sum(-1)
