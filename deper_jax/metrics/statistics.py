"""A score as a formula over statistics that add up across rows."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np


@dataclasses.dataclass(frozen=True)
class Statistics:
    """Applied to one row's statistics, the formula gives that row's score; applied to a sum, the
    score of that corpus or resample. It gives NaN where the score is undefined.
    """

    statistics: np.ndarray  # [rows, k]
    formula: Callable[[np.ndarray], np.ndarray]  # [..., k] -> [...]

    @classmethod
    def of_mean(cls, values: Iterable[float | None]) -> Self:
        """The mean of those values that are finite."""
        array = np.array(list(values), float)
        defined = np.isfinite(array)
        return cls(np.stack([np.where(defined, array, 0), defined], axis=-1), _mean)

    @classmethod
    def of_ratio(cls, parts: np.ndarray) -> Self:
        """The sum of the first column over that of the second."""
        return cls(parts, _mean)

    def total(self) -> float:
        return float(self.formula(self.statistics.sum(axis=0)))

    def per_row(self) -> np.ndarray:
        return self.formula(self.statistics)


def _mean(statistics: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return statistics[..., 0] / statistics[..., 1]
