"""95% intervals for figures to which each person contributes several observations.

A person's choices are not independent of one another, so the uncertainty comes from how much
people differ. With a single person, an interval is about that person alone.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from scipy import special

_TAIL = 0.025


class ClusteredMean(Struct):
    """A share or a mean score, the number of observations behind it, and any interval."""

    value: float | None = None
    count: int = 0
    low: float | None = None
    high: float | None = None


def estimate_share(by_person: Sequence[Sequence[bool]]) -> ClusteredMean:
    """Returns the share of true values, with Korn and Graubard's interval for clustered data.

    That is Clopper and Pearson's exact interval, for the number of independent observations that
    would be as informative as these.
    """
    groups = [np.array(group, float) for group in by_person if len(group)]
    if not groups:
        return ClusteredMean()
    share, count = float(np.concatenate(groups).mean()), sum(map(len, groups))
    effective = float(count)
    if len(groups) > 1:
        if share in (0, 1):  # Nothing shows how much people differ, so each counts once.
            effective = len(groups)
        else:
            variance = max(_variance_of_mean(groups), share * (1 - share) / count)
            effective = (
                share
                * (1 - share)
                / variance
                * (_t_quantile(count) / _t_quantile(len(groups))) ** 2
            )
            effective = max(effective, len(groups))  # Nobody's choices are worth less than one.
    hits, misses = share * effective, (1 - share) * effective
    low = special.betaincinv(hits, misses + 1, _TAIL) if hits else 0
    high = special.betaincinv(hits + 1, misses, 1 - _TAIL) if misses else 1
    return ClusteredMean(share, count, float(low), float(high))


def estimate_score(by_person: Sequence[Sequence[float]], most: float) -> ClusteredMean:
    """Returns the mean of scores from 0 to `most`, with a cluster-robust t interval."""
    groups = [np.array(group, float) for group in by_person if len(group)]
    if not groups:
        return ClusteredMean()
    scores = np.concatenate(groups)
    mean, groups = float(scores.mean()), groups if len(groups) > 1 else list(scores[:, None])
    if np.allclose([group.mean() for group in groups], mean):  # Nothing shows how they can differ.
        return ClusteredMean(mean, len(scores))
    margin = _t_quantile(len(groups)) * _variance_of_mean(groups) ** 0.5
    return ClusteredMean(mean, len(scores), max(0, mean - margin), min(most, mean + margin))


def _variance_of_mean(groups: Sequence[np.ndarray]) -> float:
    values = np.concatenate(groups)
    residuals = np.array([(group - values.mean()).sum() for group in groups])
    return float(len(groups) / (len(groups) - 1) * (residuals**2).sum() / len(values) ** 2)


def _t_quantile(observations: int) -> float:
    return float(special.stdtrit(observations - 1, 1 - _TAIL))
