"""Exports of eye-tracking glasses, which can be used only once they are mapped onto a picture."""

import collections
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from deper_jax.data.study.exclusions import CUT_OFF
from deper_jax.data.tables.file import TableFile
from deper_jax.data.tables.rows import TableRow, column_name, read_table
from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.clocks import to_seconds
from deper_jax.prepare.eye_trackers.export import Export, ExportOptions, Fixation, Frame
from deper_jax.prepare.eye_trackers.layouts import TOBII_SCREEN, squash, unit_of
from deper_jax.prepare.eye_trackers.numbers import NumberReader

_MAPPED = re.compile(
    r"mapped (?:fixation (x|y)|eye movement (?:type )?(index))"
    r"(?: \[(?![^\]]*\bpx\])(.+?)\])?(?: [\[(][a-z ]*px[\])])?"
)
_GLASSES_COLUMN = re.compile(r"gyro[xyz].*|accelerometer[xyz].*|gazepoint3d.*|.*videotime.*")
_GLASSES_CELL = re.compile(r"gyroscope|accelerometer|.*recording\.(avi|mp4)")

Snapshots = dict[str, dict[str, str]]  # By snapshot, the columns of its x, y and index.


def scene_camera_error(path: Path, program: str) -> DeperError:
    """Returns the error for fixations that were not mapped from the video onto a picture."""
    return DeperError(
        f"{path} holds {program} fixations in the scene camera's video, which say nothing about "
        "the picture. Map them onto a surface, snapshot or reference image, and export those."
    )


def is_from_glasses(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bool:
    """Whether a table has a scene video's time or the readings of motion sensors."""
    return any(_GLASSES_COLUMN.fullmatch(squash(name)) for name in header) or any(
        _GLASSES_CELL.fullmatch(cell.lower()) for cells in rows for cell in cells
    )


def find_snapshots(header: Sequence[str]) -> Snapshots:
    """Finds Tobii Pro Lab's columns of fixations that were mapped onto snapshots."""
    found: Snapshots = collections.defaultdict(dict)
    for name in map(column_name, header):
        if mapped := _MAPPED.fullmatch(name):
            found[mapped[3] or ""][mapped[1] or mapped[2]] = name
    return {name: columns for name, columns in found.items() if {"x", "y"} <= columns.keys()}


def read_snapshots(
    file: TableFile, snapshots: Snapshots, columns: Mapping[str, str], options: ExportOptions
) -> Export:
    """Reads the fixations on each snapshot, which is the picture if it is named after one.

    The table's durations are those of fixations in the video, so the samples' times are used.
    """
    if "start" not in columns:
        raise DeperError(f"{file.path} has no column Recording timestamp. Export it too.")
    frame = Frame.PICTURE if any(map(options.is_image, snapshots)) else Frame.REFERENCE
    export = Export(path=file.path, kind=TOBII_SCREEN.name, frame=frame, free_viewing=True)
    roles = {role: columns.get(role, "") for role in ("subject", "trial", "start", "message")}
    wanted = [*filter(None, roles.values()), *(c for s in snapshots.values() for c in s.values())]
    cut: list[int] = []
    numbers, runs = NumberReader(), _Runs()
    for row in read_table(file, wanted, ["sensor"], on_cut_off=cut.append):
        export.other_rows += 1
        if row[roles["message"]] or row["sensor"].lower() not in ("", "eye tracker"):
            continue
        time = numbers(row, roles["start"])
        recording = row[roles["subject"]], " ".join(row[roles["trial"]].split())
        for name, own in snapshots.items():
            key = (recording, *(row[column] for column in own.values()))
            if not row[own["x"]]:
                runs.end(name)
            elif not runs.extend(name, key, time):
                runs.begin(name, key, _fixation(row, own, numbers, time, name, *recording))
    numbers.refuse_thousands()
    export.fixations = list(runs.finished())
    export.other_rows -= len(export.fixations)
    unit = options.time_unit or unit_of(roles["start"])
    to_seconds(export, unit, unit, ("start", "end"))
    export.fixations += [Fixation(row=number, problem=CUT_OFF) for number in cut]
    return export


def _fixation(
    row: TableRow,
    columns: Mapping[str, str],
    numbers: NumberReader,
    start: float,
    image: str,
    subject: str,
    recording: str,
) -> Fixation:
    x, y = numbers(row, columns["x"]), numbers(row, columns["y"])
    return Fixation(
        row=row.number, x=x, y=y, start=start, subject=subject, image=image, showing=recording
    )


class _Runs:
    """Gathers the samples of each snapshot's current fixation."""

    def __init__(self) -> None:
        self._current: dict[str, tuple[object, Fixation]] = {}
        self._all: list[Fixation] = []
        self._steps: collections.deque[float] = collections.deque(maxlen=1000)

    def begin(self, snapshot: str, key: object, fixation: Fixation) -> None:
        fixation.duration = 0
        self._current[snapshot] = key, fixation
        self._all.append(fixation)

    def extend(self, snapshot: str, key: object, time: float) -> bool:
        """Adds a sample to the current fixation, and says whether it belongs to it."""
        current, fixation = self._current.get(snapshot, (None, None))
        if fixation is None or key != current:
            return False
        self._steps.append(time - fixation.start - fixation.duration)
        fixation.duration = time - fixation.start
        return True

    def end(self, snapshot: str) -> None:
        self._current.pop(snapshot, None)

    def finished(self) -> Iterator[Fixation]:
        """Yields the fixations, each of which lasts until the sample after its last."""
        step = statistics.median([step for step in self._steps if step > 0] or [0])
        for fixation in self._all:
            fixation.duration += step
            yield fixation
