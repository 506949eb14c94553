"""Fixations in raw gaze samples, by Salvucci and Goldberg's dispersion threshold (I-DT)."""

import numpy as np
from jaxtyping import Float

DISPERSION = 0.1
SHORTEST = 0.1
LONGEST_GAP = 0.1


def detect_fixations(samples: Float[np.ndarray, "samples 3"]) -> Float[np.ndarray, "fixations 4"]:
    """Turns samples of (x, y, time) into fixations of (x, y, start, duration).

    NaN marks a lost sample. A fixation is a run of samples that lasts `SHORTEST` seconds or more,
    spreads over at most `DISPERSION` along each axis, and has no pause of over `LONGEST_GAP`
    seconds.
    """
    samples = samples[np.isfinite(samples).all(axis=1)]
    samples = samples[np.argsort(samples[:, 2], kind="stable")]
    rows, fixations, first = samples.tolist(), [], 0
    while first < len(rows):
        last = _last_of_run(rows, first)
        start, duration = rows[first][2], rows[last][2] - rows[first][2]
        if round(duration, 6) >= SHORTEST:
            fixations.append([*samples[first : last + 1, :2].mean(axis=0), start, duration])
            first = last
        first += 1
    return np.reshape(fixations, (-1, 4))


def _last_of_run(rows: list[list[float]], first: int) -> int:
    left, top, _ = right, bottom, before = rows[first]
    for index in range(first + 1, len(rows)):
        x, y, time = rows[index]
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
        if max(right - left, bottom - top) > DISPERSION or round(time - before, 6) > LONGEST_GAP:
            return index - 1
        before = time
    return len(rows) - 1
