"""Intervals and tests that treat a scene, with all its rows, as one observation."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from deper_jax.metrics.statistics import Statistics

RESAMPLES = 2000
SEED = 0
LEVEL = 0.95
_BLOCK = 50  # resamples held in memory at once
_MOST_TO_ENUMERATE = 12


class Scenes:
    """Resamples rows by scene, for bootstrap intervals and permutation tests.

    The rows need an `image` and a `scene`. An image without a scene is a scene of its own.
    """

    def __init__(self, rows: Sequence[Any]) -> None:
        names = [f"scene {row.scene}" if row.scene else f"image {row.image}" for row in rows]
        distinct, self._of_row = np.unique(names, return_inverse=True)
        self.count = len(distinct)
        self._enumerable = self.count <= _MOST_TO_ENUMERATE

    @property
    def smallest_p(self) -> float:
        """The least that `p_value` can be."""
        return 2 / 2**self.count if self._enumerable else 1 / (RESAMPLES + 1)

    def bootstrap(self, statistics: Statistics) -> np.ndarray:
        """The score of each resample. Every score meets the same resamples, so they pair up."""
        sums = self._sums(statistics)
        if np.count_nonzero(sums.any(axis=1)) < 2:
            return np.full(RESAMPLES, np.nan)
        return np.concatenate([statistics.formula(counts @ sums) for counts in self._draws()])

    def interval(self, resampled: np.ndarray) -> list[float] | None:
        """The expanded percentile interval, over the resamples in which the score is defined.

        Plain percentiles are too narrow for few scenes, so the tails are those of Student's t.
        """
        defined, n = resampled[np.isfinite(resampled)], self.count
        if not defined.size:
            return None
        tail = special.ndtr(np.sqrt(n / (n - 1)) * special.stdtrit(n - 1, (1 - LEVEL) / 2))
        return np.quantile(defined, [tail, 1 - tail]).tolist()

    def p_value(self, first: Statistics, second: Statistics) -> float:
        """Returns the p-value of a paired, two-sided permutation test.

        How often swapping the two systems in some scenes leaves as large a difference.
        """
        a, b = self._sums(first), self._sums(second)
        differences = np.concatenate(
            [
                first.formula((1 - swap) @ a + swap @ b) - first.formula(swap @ a + (1 - swap) @ b)
                for swap in self._swaps()
            ]
        )
        observed = abs(differences[0])
        return float(np.mean(~(np.abs(differences) < observed - 1e-12)))

    def _sums(self, statistics: Statistics) -> np.ndarray:
        sums = np.zeros((self.count, statistics.terms.shape[1]))
        np.add.at(sums, self._of_row, statistics.terms)
        return sums

    def _draws(self) -> Iterator[np.ndarray]:
        """Blocks of resamples, as how often each scene is drawn."""
        random = np.random.default_rng(SEED)
        for _ in range(RESAMPLES // _BLOCK):
            drawn = random.integers(self.count, size=(_BLOCK, self.count))
            yield np.array([np.bincount(each, minlength=self.count) for each in drawn], float)

    def _swaps(self) -> Iterator[np.ndarray]:
        """Blocks of masks over the scenes. The first mask swaps none."""
        if self._enumerable:
            yield np.array(list(itertools.product((0.0, 1.0), repeat=self.count)))
            return
        yield np.zeros((1, self.count))
        random = np.random.default_rng(SEED)
        for _ in range(RESAMPLES // _BLOCK):
            yield random.integers(2, size=(_BLOCK, self.count)).astype(float)
