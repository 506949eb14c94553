"""Reads `fixations.csv` and `boxes.csv` into an array for each trial."""

import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from deper_jax.data.study.exclusions import CUT_OFF, Exclusion
from deper_jax.data.study.image_folder import ImageFolder
from deper_jax.data.study.trial import Trial
from deper_jax.data.tables.rows import read_table, row_error

MAX_SECONDS = 30
MAX_PER_TRIAL = 100_000
TOO_MANY = f"past the first {MAX_PER_TRIAL:,} rows of its trial"
BOX_MARGIN = 0.1
_GAZE_MARGIN = 1  # Gaze strays off the image, but seldom this far.


def read_fixations(
    path: Path, trials: Sequence[Trial], images: ImageFolder
) -> tuple[dict[int, np.ndarray], list[Exclusion]]:
    """Rows of (x, y, start, duration) by index into `trials`, sorted by start."""
    table = _Numbers(path, ("x", "y", "start", "duration"), (), trials, images)
    position, start = table.values[:, :2], table.values[:, 2]
    table.check_units(position, duration=table.values[:, 3])

    order = np.lexsort((start, table.trial))
    earlier, later = order[:-1], order[1:]
    follows = (table.trial[earlier] == table.trial[later]) & (table.trial[later] >= 0)
    gap = np.full(len(start), np.nan)
    gap[later[follows]] = (start[later] - start[earlier])[follows]
    table.refuse_if_common(
        gap > MAX_SECONDS,
        "fixations start too far apart for seconds. If start is in milliseconds, divide by 1000.",
        among=gap > 0,
    )
    repeated = np.zeros(len(start), bool)
    repeated[later] = follows & (table.values[earlier] == table.values[later]).all(axis=1)

    table.exclude(np.isnan(table.values).any(axis=1), "missing x, y, start or duration")
    table.exclude(_outside(position, margin=0), "fixation off the image")
    table.exclude(repeated, "repeated fixation")
    return table.by_trial(order)


def read_boxes(
    path: Path, trials: Sequence[Trial], images: ImageFolder
) -> tuple[dict[int, np.ndarray], list[Exclusion]]:
    """Rows of (x0, y0, x1, y1, duration) by index into `trials`, in file order."""
    table = _Numbers(path, ("x0", "y0", "x1", "y1"), ("duration",), trials, images)
    corners = table.values[:, :4]
    table.check_units(corners, duration=table.values[:, 4])
    inverted = (corners[:, 2] < corners[:, 0]) | (corners[:, 3] < corners[:, 1])
    if inverted.sum() > 2:
        table.refuse_if_common(
            inverted,
            "x1 or y1 is less than x0 or y0. Give the top left and bottom right corners, "
            "not a width and height.",
            share=0.2,
        )

    table.exclude(np.isnan(corners).any(axis=1), "missing x0, y0, x1 or y1")
    table.exclude(inverted, "box ends before it begins")
    table.exclude(_outside(corners, BOX_MARGIN), "box off the image")
    corners.clip(0, 1, out=corners)
    return table.by_trial(np.argsort(table.trial, kind="stable"))


def _outside(coordinates: np.ndarray, margin: float) -> np.ndarray:
    return np.logical_or.reduce((coordinates < -margin) | (coordinates > 1 + margin), axis=1)


class _Numbers:
    """A table held as arrays, whose last column is the duration, and the rows excluded so far."""

    def __init__(
        self,
        path: Path,
        required: Sequence[str],
        optional: Sequence[str],
        trials: Sequence[Trial],
        images: ImageFolder,
    ) -> None:
        self._path = path
        self._excluded: list[Exclusion] = []
        columns = [*required, *optional]
        index = {(trial.subject, trial.name): i for i, trial in enumerate(trials)}
        subjects: dict[str, int] = {}
        keys, values = array.array("i"), array.array("d")
        for row in read_table(
            path,
            ["subject", "image", *required],
            optional,
            on_cut_off=lambda number: self._excluded.append(Exclusion(path.name, number, CUT_OFF)),
        ):
            subject = row["subject"]
            trial = index.get((subject, images.match(row["image"]).name), -1)
            keys.extend((row.number, subjects.setdefault(subject, len(subjects)), trial))
            values.extend(map(row.as_float, columns))
        self._number, self._subject, self.trial = np.asarray(keys).reshape(-1, 3).T
        self.values = np.asarray(values).reshape(-1, len(columns))
        self._kept = np.ones(len(self.values), bool)

    def check_units(self, coordinates: np.ndarray, duration: np.ndarray) -> None:
        self.refuse_if_common(
            _outside(coordinates, _GAZE_MARGIN),
            "coordinates must be fractions of the image, from 0 to 1, but these look like pixels "
            "or percentages. Divide x by the image's width and y by its height.",
            among=~np.isnan(coordinates).any(axis=1),
        )
        self.refuse_if_common(
            duration > MAX_SECONDS,
            "times must be in seconds, but these durations look like milliseconds. "
            "Divide them by 1000.",
            among=duration > 0,
        )

    def refuse_if_common(
        self, faulty: np.ndarray, message: str, among: np.ndarray | None = None, share: float = 0.5
    ) -> None:
        """Refuses a fault in `share` of the table's rows, or in five or more and that share of
        one subject's, since tables are often joined from one export per subject."""
        among = np.ones_like(faulty) if among is None else among
        if faulty.sum() < share * among.sum():
            faults, rows = np.bincount(self._subject, faulty), np.bincount(self._subject, among)
            faulty = faulty & (faults >= np.maximum(5, share * rows))[self._subject]
        if faulty.any():
            raise row_error(self._path, int(self._number[faulty][0]), message)

    def exclude(self, faulty: np.ndarray, reason: str) -> None:
        """A row that is already excluded keeps its first reason."""
        file, numbers = self._path.name, self._number[faulty & self._kept].tolist()
        self._excluded += [Exclusion(file, number, reason) for number in numbers]
        self._kept &= ~faulty

    def by_trial(self, order: np.ndarray) -> tuple[dict[int, np.ndarray], list[Exclusion]]:
        """Splits the rows that remain. `order` sorts them by trial, then by viewing order."""
        duration = self.values[:, -1]
        self.exclude(duration < 0, "negative duration")
        self.exclude(duration > MAX_SECONDS, f"duration over {MAX_SECONDS} seconds")
        self.exclude(self.trial < 0, "no usable trial has this subject and image")
        order = order[self._kept[order]]
        later, earlier = order[MAX_PER_TRIAL:], order[:-MAX_PER_TRIAL]
        surplus = np.zeros_like(self._kept)
        surplus[later] = self.trial[later] == self.trial[earlier]
        self.exclude(surplus, TOO_MANY)
        order = order[self._kept[order]]
        values = self.values[order].astype(np.float32) + 0  # -0.0 would change the digest.
        trials, starts = np.unique(self.trial[order], return_index=True)
        arrays = dict(zip(trials.tolist(), np.split(values, starts)[1:], strict=True))
        return arrays, sorted(self._excluded, key=lambda exclusion: exclusion.row)
