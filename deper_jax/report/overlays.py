"""The page that shows a new study's attention on its pictures, to be checked by eye."""

import collections
import csv
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deper_jax.data.files import digest, write_atomically
from deper_jax.data.images import open_image
from deper_jax.data.study.exclusions import pool_exclusions
from deper_jax.data.study.study import Study
from deper_jax.data.study.trial import Trial
from deper_jax.report.gallery import WIDTH, thumbnail
from deper_jax.report.page import templates
from deper_jax.report.trajectory_shapes import MOST_BOXES, Overlay, overlay

_MOST_PICTURES = 12
_TRIALS_PER_PICTURE = 2
_MOST_DOTS = 600
_MOST_SPREAD = 3000


class OverlayCard(NamedTuple):
    trial: Trial
    shapes: Overlay | None
    labels: list[str]


class Proof(NamedTuple):
    name: str
    height: int
    jpeg: str  # In base 64.
    people: int
    dots: list[list[int]]  # Where everyone looked.
    cards: list[OverlayCard]


def write_overlays(path: Path, study: Study, notes: Sequence[str]) -> None:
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
    page = templates().get_template("proofs.html")
    html = page.render(
        study=study,
        notes=notes,
        picture_count=len(by_picture),
        with_attention=sum(trial.has_attention for trial in study.trials),
        exclusions=pool_exclusions(study.excluded),
        spread=_dots(study.trials, WIDTH * 3 // 4, _MOST_SPREAD),
        proofs=[_proof(by_picture[name], trials, labels) for name, trials in shown.items()],
    )
    write_atomically(path, html.encode(errors="replace"))


def _order(trial: Trial) -> tuple[bool, str]:
    return not trial.has_attention, digest(trial.name, trial.subject)


def _proof(
    everyone: Sequence[Trial], shown: Sequence[Trial], labels: dict[tuple[str, str], list[str]]
) -> Proof:
    height, jpeg = thumbnail(open_image(everyone[0].image))
    cards = [
        OverlayCard(t, overlay(_boxes(t), WIDTH, height), labels[t.subject, t.name]) for t in shown
    ]
    dots = _dots(everyone, height, _MOST_DOTS)
    return Proof(everyone[0].name, height, jpeg, len(everyone), dots, cards)


def _boxes(trial: Trial) -> np.ndarray:
    """The trial's boxes, or else each fixation as a box without area."""
    return trial.boxes if len(trial.boxes) else trial.fixations[:, [0, 1, 0, 1, 3]]


def _dots(trials: Sequence[Trial], height: int, most: int) -> list[list[int]]:
    boxes = np.concatenate([_boxes(trial) for trial in trials[:: 1 + len(trials) // most]])
    boxes = boxes[:: 1 + len(boxes) // most]
    return ((boxes[:, :2] + boxes[:, 2:4]) / 2 * (WIDTH, height)).round().astype(int).tolist()


def _labels(table: Path, trials: Sequence[Trial]) -> dict[tuple[str, str], list[str]]:
    """The labels of these trials' boxes, from a table as `StudyWriter` leaves it."""
    labels: dict[tuple[str, str], list[str]] = {(t.subject, t.name): [] for t in trials}
    if table.exists():
        with table.open(encoding="utf-8", newline="") as file:
            rows = csv.reader(file, skipinitialspace=True)
            for row in rows if next(rows)[-1] == "label" else ():
                if (found := labels.get((row[0], row[1]))) is not None:
                    found.append(row[-1])
    for trial in trials:  # Where a box was excluded, the numbers would not match.
        found = labels[trial.subject, trial.name]
        del found[MOST_BOXES if len(found) == len(trial.boxes) and any(found) else 0 :]
    return labels
