"""The page that shows a new study's attention on its pictures, to be checked by eye."""

import base64
import collections
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deper_jax.data.files import digest, write_atomically
from deper_jax.data.images import open_image
from deper_jax.data.study.exclusions import pool_exclusions
from deper_jax.data.study.prepared import StudyRecord, written_rows
from deper_jax.data.study.study import Study
from deper_jax.data.study.trial import Trial
from deper_jax.report.page import templates
from deper_jax.report.trajectory_shapes import MOST_BOXES, Overlay, overlay

_WIDTH = 400  # Of a picture, in the drawing's units.
_MARGIN = 60  # The room around it for fixations that missed it.
_HEIGHTS = (80, 640)  # A picture beyond these shapes is stretched.
_PIXELS_PER_UNIT = 2.5  # This is enough for an enlarged picture.
_MOST_PICTURES = 12
_TRIALS_PER_PICTURE = 2
_MOST_DOTS = 600
_MOST_SPREAD = 3000

Points = list[list[int]]
_ByTrial = dict[tuple[str, str], list[tuple[float, float]]]


class GazeCloud(NamedTuple):
    """Where many trials' attention fell, on the picture and off it."""

    on: Points
    off: Points
    is_sample: bool


class TrialOverlay(NamedTuple):
    trial: Trial
    shapes: Overlay | None
    labels: list[str]
    off: Points


class PictureOverlays(NamedTuple):
    name: str
    height: int
    jpeg: str  # In base 64.
    people: int
    cloud: GazeCloud
    trials: list[TrialOverlay]


def write_overlays(path: Path, study: Study, record: StudyRecord) -> None:
    """Writes the page as one file that has no script and asks for nothing outside itself."""
    by_picture = collections.defaultdict(list)
    for trial in study.trials:
        by_picture[trial.name].append(trial)

    def interest(name: str) -> tuple[int, str]:
        return -min(3, sum(trial.has_attention for trial in by_picture[name])), digest(name)

    shown = {
        name: sorted(by_picture[name], key=_order)[:_TRIALS_PER_PICTURE]
        for name in sorted(by_picture, key=interest)[:_MOST_PICTURES]
    }
    labels = _labels(study.path / "boxes.csv", [t for trials in shown.values() for t in trials])
    off = _off_picture(study, record)
    placements = collections.defaultdict(list)
    for export in record.exports:
        if export.placement:
            placements[" ".join(export.placement)].append(export.name)
    stated = {sentence for export in record.exports for sentence in export.placement}
    html = (
        templates()
        .get_template("overlays.html")
        .render(
            study=study,
            notes=[note for note in record.notes if not note.startswith(tuple(stated))],
            placements=placements,
            width=_WIDTH,
            margin=_MARGIN if off else 0,
            picture_count=len(by_picture),
            with_attention=sum(trial.has_attention for trial in study.trials),
            on_count=sum(len(trial.fixations) for trial in study.trials),
            off_count=sum(map(len, off.values())),
            exclusions=pool_exclusions(study.excluded),
            spread=_cloud(study.trials, off, _WIDTH * 3 // 4, _MOST_SPREAD),
            pictures=[_picture(by_picture[n], trials, labels, off) for n, trials in shown.items()],
        )
    )
    write_atomically(path, html.encode(errors="replace"))


def _order(trial: Trial) -> tuple[bool, str]:
    return not trial.has_attention, digest(trial.name, trial.subject)


def _picture(
    everyone: Sequence[Trial],
    shown: Sequence[Trial],
    labels: dict[tuple[str, str], list[str]],
    off: _ByTrial,
) -> PictureOverlays:
    image = open_image(everyone[0].image)
    height = min(max(round(_WIDTH * image.height / image.width), _HEIGHTS[0]), _HEIGHTS[1])
    scale = min(_PIXELS_PER_UNIT, max(1, image.width / _WIDTH))
    small = image.resize((round(_WIDTH * scale), round(height * scale)), reducing_gap=2)
    small.save(jpeg := io.BytesIO(), "JPEG", quality=65)
    trials = [
        TrialOverlay(
            trial,
            overlay(_boxes(trial), _WIDTH, height),
            labels[trial.subject, trial.name],
            _cloud([trial], off, height, _MOST_DOTS).off,
        )
        for trial in shown
    ]
    cloud, encoded = _cloud(everyone, off, height, _MOST_DOTS), base64.b64encode(jpeg.getvalue())
    return PictureOverlays(everyone[0].name, height, encoded.decode(), len(everyone), cloud, trials)


def _boxes(trial: Trial) -> np.ndarray:
    """Returns the trial's boxes, or else each fixation as a box without area."""
    return trial.boxes if len(trial.boxes) else trial.fixations[:, [0, 1, 0, 1, 3]]


def _cloud(trials: Sequence[Trial], off: _ByTrial, height: int, most: int) -> GazeCloud:
    stride = 1 + len(trials) // most
    trials = trials[::stride]
    boxes = np.concatenate([_boxes(trial) for trial in trials])
    missed = np.reshape([p for t in trials for p in off.get((t.subject, t.name), ())], (-1, 2))
    step, size, reach = 1 + (len(boxes) + len(missed)) // most, (_WIDTH, height), _MARGIN - 8

    def drawn(points: np.ndarray) -> Points:
        scaled = (points[::step] * size).clip(-reach, np.add(size, reach))
        return scaled.round().astype(int).tolist()

    return GazeCloud(drawn((boxes[:, :2] + boxes[:, 2:4]) / 2), drawn(missed), stride * step > 1)


def _off_picture(study: Study, record: StudyRecord) -> _ByTrial:
    """Finds the fixations that missed their pictures, in the exports or in the study's table."""
    off = collections.defaultdict(list)
    for export in record.exports:
        for subject, name, x, y in export.off_picture:
            off[subject, name].append((x, y))
    if any(row.file == "fixations.csv" for row in study.excluded):
        for row in written_rows(study.path / "fixations.csv"):
            x, y = float(row["x"] or 0), float(row["y"] or 0)
            if not (0 <= x <= 1 and 0 <= y <= 1):
                off[row["subject"], row["image"]].append((x, y))
    return off


def _labels(table: Path, trials: Sequence[Trial]) -> dict[tuple[str, str], list[str]]:
    """Reads the labels of these trials' boxes from a table that `StudyWriter` wrote."""
    labels: dict[tuple[str, str], list[str]] = {(t.subject, t.name): [] for t in trials}
    for row in written_rows(table):
        if (found := labels.get((row["subject"], row["image"]))) is not None:
            found.append(row.get("label", ""))
    for trial in trials:  # Where a box was excluded, the numbers would not match.
        found = labels[trial.subject, trial.name]
        del found[MOST_BOXES if len(found) == len(trial.boxes) and any(found) else 0 :]
    return labels
