"""How well a reconstructed trajectory follows the real one."""

from collections.abc import Sequence

import numpy as np

from deper_jax.metrics.statistics import Statistics

_PAIRS = 10_000


def intersection(true: Sequence[np.ndarray], predicted: Sequence[np.ndarray]) -> Statistics:
    """The share of predicted boxes that overlap the true box of the same or an adjacent step.

    Each trial gives rows of (x0, y0, x1, y1). One without true boxes does not count.
    """
    counts = [
        (_hits(real, boxes), len(boxes)) if len(real) else (0, 0)
        for real, boxes in zip(true, predicted, strict=True)
    ]
    return Statistics.of_ratio(np.array(counts, float))


def intersection_chance(
    true: Sequence[np.ndarray], predicted: Sequence[np.ndarray], scenes: Sequence[str]
) -> float | None:
    """The intersection with trajectories from other scenes. It is high, as gaze is central."""
    known = [index for index, boxes in enumerate(true) if len(boxes)]
    if not known:
        return None
    drawn = np.random.default_rng(0).choice(known, (_PAIRS, 2))
    pairs = [(true[a], predicted[b]) for a, b in drawn if scenes[a] != scenes[b]]
    return intersection(*zip(*pairs, strict=True)).total() if pairs else None


def _hits(true: np.ndarray, predicted: np.ndarray) -> int:
    a, b = predicted[:, None], true[None]
    overlap = ((a[..., :2] < b[..., 2:4]) & (b[..., :2] < a[..., 2:4])).all(-1)
    adjacent = np.abs(np.arange(len(predicted))[:, None] - np.arange(len(true))) <= 1
    return int((overlap & adjacent).any(-1).sum())
