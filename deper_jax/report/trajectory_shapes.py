"""A trajectory as shapes to draw on a picture."""

from typing import NamedTuple

import numpy as np

MOST_BOXES = 30

_RADII = (12, 26)
_LONGEST = 2.0  # Seconds that get the largest circle.


class Overlay(NamedTuple):
    outlines: str  # An SVG path around the boxes.
    stops: list[list[int]]  # x, y and radius, in viewing order.
    boxes: int  # Before any were left out.


def overlay(trajectory: np.ndarray | None, width: int, height: int) -> Overlay | None:
    """From [n, 4] boxes, or [n, 5] with durations, which set the area of the circles."""
    if trajectory is None or not len(trajectory):
        return None
    shown = trajectory[np.isfinite(trajectory[:, :4]).all(axis=1)][:MOST_BOXES].astype(float)
    corners = (shown[:, :4].clip(0, 1) * (width, height, width, height)).round().astype(int)
    seconds = np.nan_to_num(shown[:, 4]) if shown.shape[1] > 4 else np.zeros(len(shown))
    radii = np.sqrt(np.interp(seconds, (0, _LONGEST), np.square(_RADII)))
    centres = (corners[:, :2] + corners[:, 2:]) / 2
    return Overlay(
        "".join(f"M{x0} {y0}H{x1}V{y1}H{x0}Z" for x0, y0, x1, y1 in corners),
        np.column_stack([centres, radii]).round().astype(int).tolist(),
        len(trajectory),
    )
