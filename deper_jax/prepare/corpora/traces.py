"""From a mouse trace to a box for each noun, as in section 6.1 of DEPER's supplement."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float


def trace_boxes(
    segments: Sequence[Float[np.ndarray, "samples 3"]], spoken: Float[np.ndarray, "nouns 2"]
) -> Float[np.ndarray, "nouns 5"]:
    """Returns a row of (x0, y0, x1, y1, duration) for each noun, or NaN if it has no sample.

    A box is the smallest rectangle over the samples taken while its noun was spoken, clipped to
    the image. Its duration is the part of that time that the samples' segments cover, so a gap
    between segments adds neither area nor time.

    Args:
        segments: Rows of (x, y, time) for each stretch in which the pointer was recorded.
        spoken: Each noun's start and end. A sample at either counts.
    """
    segments = [segment for segment in segments if len(segment)]
    if not segments:
        return np.full((len(spoken), 5), np.nan)
    samples = np.concatenate(segments)
    firsts = np.cumsum([0, *map(len, segments[:-1])])
    times = samples[:, 2]
    begins, ends = np.minimum.reduceat(times, firsts), np.maximum.reduceat(times, firsts)

    order = np.argsort(times, kind="stable")
    points = samples[order, :2].clip(0, 1)
    segment_of = np.searchsorted(firsts, order, "right") - 1
    lefts = np.searchsorted(times[order], spoken[:, 0], "left")
    rights = np.searchsorted(times[order], spoken[:, 1], "right")

    boxes = np.full((len(spoken), 5), np.nan)
    for box, (start, end), left, right in zip(boxes, spoken.tolist(), lefts, rights, strict=True):
        if left < right:
            box[:2], box[2:4] = points[left:right].min(axis=0), points[left:right].max(axis=0)
            met = set(segment_of[left:right].tolist())
            box[4] = min(end - start, sum(min(end, ends[i]) - max(start, begins[i]) for i in met))
    return boxes
