"""A score as a formula over sufficient statistics, which add up across rows."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np


@dataclasses.dataclass(frozen=True)
class Statistics:
    """One score of some rows, in a form that can be resampled without reading the texts again.

    Attributes:
        terms: [rows, k]: what each row adds to the score, such as its counts of n-grams.
        formula: From [..., k] to [...]. One row's terms give that row's score, and a sum of terms
            gives the score of that corpus or resample. It gives NaN where the score is undefined.
    """

    terms: np.ndarray
    formula: Callable[[np.ndarray], np.ndarray]

    @classmethod
    def of_mean(cls, values: Iterable[float | None]) -> Self:
        """The mean of those values that are finite."""
        array = np.array(list(values), float)
        defined = np.isfinite(array)
        return cls(np.stack([np.where(defined, array, 0), defined], axis=-1), _ratio)

    @classmethod
    def of_ratio(cls, parts: np.ndarray) -> Self:
        """The sum of the first column over that of the second."""
        return cls(parts, _ratio)

    def total(self) -> float:
        """The score of all rows together."""
        return float(self.formula(self.terms.sum(axis=0)))

    def per_row(self) -> np.ndarray:
        """The score of each row alone."""
        return self.formula(self.terms)


def _ratio(terms: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return terms[..., 0] / terms[..., 1]
