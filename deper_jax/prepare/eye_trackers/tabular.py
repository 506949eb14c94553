"""Reads the fixations of an export that is one table, whatever a row of it stands for."""

import itertools
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping

from tqdm import tqdm

from deper_jax.data.study.exclusions import CUT_OFF
from deper_jax.data.tables.file import TableFile
from deper_jax.data.tables.rows import TableRow, read_table
from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.clocks import to_seconds
from deper_jax.prepare.eye_trackers.export import Export, ExportOptions, Fixation, Frame, eye_of
from deper_jax.prepare.eye_trackers.layouts import TOBII_METRICS, Layout, squash, unit_of
from deper_jax.prepare.eye_trackers.numbers import NumberReader

FIXATION_EVENTS = ("fix", "visual intake")
_SHOWING = ("trial", "period", "interval")
_VALID = dict.fromkeys(("1", "true", "yes", "wahr", "waar", "vrai", "verdadero", "vero"), True)
_VALID |= dict.fromkeys(("0", "false", "no", "falsch", "onwaar", "faux", "falso", ""), False)


def read_rows(
    export: Export,
    file: TableFile,
    layout: Layout,
    columns: Mapping[str, str],
    options: ExportOptions,
) -> None:
    """Reads the table's fixations into `export`, holding one row at a time.

    `columns` are the header's names by role.
    """
    cut: list[int] = []
    rows = read_table(file, list(dict.fromkeys(columns.values())), on_cut_off=cut.append)
    cells = _RowReader(export, layout, columns)
    gather = {"fixation": _singly, "sample": _from_samples}.get(layout.rows, _from_repeats)
    with tqdm(cells.counted(rows), file.path.name, unit=" rows", delay=3, disable=None) as shown:
        export.fixations = list(gather(shown, cells))
    export.other_rows = cells.rows - len(export.fixations)
    cells.numbers.refuse_thousands()
    if layout.rows == "fixation":
        _refuse_samples(export)

    clock = columns.get("start", columns.get("end", ""))
    start_unit = options.time_unit or unit_of(clock) or layout.units[0]
    if "duration" in columns:
        duration_unit = unit_of(columns["duration"]) or layout.units[1]
    else:
        duration_unit = start_unit
    to_seconds(export, start_unit, duration_unit, set(columns))
    export.fixations += [Fixation(row=number, problem=CUT_OFF) for number in cut]
    if layout.pixels is None:
        far = [abs(f.x) > 2 for f in export.fixations if not math.isnan(f.x)]
        export.pixels = 2 * sum(far) > len(far)
        export.unit_is_stated = squash(columns["x"]).endswith(("px", "pix", "pixels"))
        if layout is TOBII_METRICS and not export.pixels:
            export.frame = Frame.PICTURE
    else:
        export.pixels = layout.pixels


def _refuse_samples(export: Export) -> None:
    looks = [(f.x, f.y, f.duration, f.eye) for f in export.fixations]
    repeats = sum(earlier == later for earlier, later in itertools.pairwise(looks))
    if repeats > max(20, 0.8 * len(looks)):
        raise DeperError(
            f"{export.path}: most rows repeat the position and duration above, as if there were "
            "one for each sample. Name the column that numbers the fixations: --columns id=NAME."
        )


class _RowReader:
    """Reads a row's values by role. Times stay in the export's units."""

    def __init__(self, export: Export, layout: Layout, columns: Mapping[str, str]) -> None:
        self.export, self.layout, self.columns = export, layout, columns
        self.numbers, self.rows = NumberReader(), 0

    def counted(self, rows: Iterable[TableRow]) -> Iterator[TableRow]:
        for row in rows:
            self.rows += 1
            yield row

    def text(self, row: TableRow, role: str) -> str:
        return row.cells.get(self.columns.get(role, ""), "")

    def number(self, row: TableRow, role: str) -> float:
        return self.numbers(row, self.columns.get(role))

    def showing(self, row: TableRow) -> str:
        """Joins the cells that tell one showing from another, however they are spaced."""
        return " ".join(" ".join(self.text(row, role) for role in _SHOWING).split())

    def is_fixation(self, row: TableRow) -> bool:
        if "event" in self.columns:
            return self.text(row, "event").lower().startswith(FIXATION_EVENTS)
        return self.layout.rows != "sample" or bool(self.text(row, "x") or self.text(row, "id"))

    def is_valid(self, row: TableRow) -> bool:
        if "valid" not in self.columns:
            return self.layout.frame is not Frame.PICTURE or bool(self.text(row, "x"))
        text = self.text(row, "valid")
        if (valid := _VALID.get(text.lower().replace(",", ".").split(".0")[0])) is None:
            raise row.error(f"{self.columns['valid']} is {text[:40]!r}. Write 1 or 0.")
        return valid

    def fixation(self, row: TableRow) -> Fixation:
        """Reads a fixation. Without a column of starts, `start` holds the end for now."""
        x, y, start, end, duration = (
            self.number(row, role) for role in ("x", "y", "start", "end", "duration")
        )
        left, top, width, height = (self.number(row, r) for r in ("left", "top", "width", "height"))
        screen = self.number(row, "screen width"), self.number(row, "screen height")
        if screen[0] > 0 and screen[1] > 0:
            if self.export.screen not in (None, screen):
                raise row.error("the screen changes size here. Export each size to its own file.")
            self.export.screen = screen
        stated = width > 0 and height > 0 and not math.isnan(left + top)
        return Fixation(
            row=row.number,
            x=x,
            y=y,
            start=start if "start" in self.columns else end,
            duration=duration if "duration" in self.columns else end - start,
            subject=self.text(row, "subject"),
            image=self.text(row, "image"),
            eye=eye_of(self.text(row, "eye")),
            showing=self.showing(row),
            shown_at=(left, top, width, height) if stated else None,
            problem="" if self.is_valid(row) else self.layout.invalid,
        )


def _singly(rows: Iterable[TableRow], cells: _RowReader) -> Iterator[Fixation]:
    return map(cells.fixation, filter(cells.is_fixation, rows))


def _from_repeats(rows: Iterable[TableRow], cells: _RowReader) -> Iterator[Fixation]:
    """Joins the rows of each fixation, which share its id and start.

    A fixation is invalid only if none of its rows is valid.
    """
    found: dict[tuple[Hashable, str, str], tuple[Fixation, int]] = {}
    has_valid_row: set[Hashable] = set()
    for row in filter(cells.is_fixation, rows):
        new, number = cells.fixation(row), cells.text(row, "id")
        start = cells.text(row, "start")
        name: Hashable = (
            new.subject,
            new.image,
            new.showing,
            new.eye,
            number or start or row.number,
        )
        key = name, new.problem, "" if new.problem else start
        first, count = found.get(key, (new, 0))
        if not math.isnan(new.x + new.y):
            share = 1 / (count + 1) if cells.layout.rows == "frame" else 1
            first.x = new.x if not count else first.x + share * (new.x - first.x)
            first.y = new.y if not count else first.y + share * (new.y - first.y)
            first.duration, count = new.duration, count + 1
        found[key] = first, count
        if not new.problem:
            has_valid_row.add(name)
    for (name, problem, _), (fixation, _) in found.items():
        if not (problem and name in has_valid_row):
            yield fixation


def _from_samples(rows: Iterable[TableRow], cells: _RowReader) -> Iterator[Fixation]:
    """Gathers fixations from a table with a row for each sample.

    A fixation is a run of rows, and belongs to the picture on which it began.
    """
    text = cells.text
    shown: tuple[str, ...] = ()
    current: tuple[str, ...] = ()
    marks = ("id", "duration") if "id" in cells.columns else ("x", "y", "duration")
    showing, onset, announced = 0, math.nan, math.nan
    for row in rows:
        now = text(row, "subject"), " ".join(text(row, "trial").split()), text(row, "image")
        if text(row, "message").lower().endswith("stimulusstart"):
            announced = cells.number(row, "start")
        if not now[2] and text(row, "message"):  # Key presses and the like name no picture.
            continue
        is_fixation = cells.is_fixation(row)
        if not (is_fixation or now[2] or text(row, "event")):
            continue
        key = (*now[:2], *(text(row, role) for role in marks)) if is_fixation else ()
        begins = is_fixation and key != current
        if now != shown:
            first = math.nan if begins else cells.number(row, "start")
            onset = first if math.isnan(announced) else announced
            shown, showing = now, showing + 1
        announced = math.nan
        if begins:
            fixation = cells.fixation(row)
            fixation.showing, fixation.onset = showing, onset
            yield fixation
        # A numbered fixation goes on after samples in which the eyes were lost.
        if is_fixation or (text(row, "event") and "id" not in cells.columns):
            current = key
