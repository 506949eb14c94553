"""Tells by its content which program wrote an export, and reads it."""

import dataclasses
import itertools
import json
import re
from collections.abc import Sequence
from pathlib import Path

from deper_jax.data.tables.file import TableFile
from deper_jax.data.tables.rows import HEADER_WITHIN, column_name
from deper_jax.errors import DeperError, unknown
from deper_jax.prepare.eye_trackers import glasses, layouts
from deper_jax.prepare.eye_trackers.export import MAX_EXPORT_BYTES, Export, ExportOptions, Frame
from deper_jax.prepare.eye_trackers.eyelink_asc import read_asc
from deper_jax.prepare.eye_trackers.layouts import Layout, squash
from deper_jax.prepare.eye_trackers.preamble import note_preamble
from deper_jax.prepare.eye_trackers.pupil_cloud import add_sections, reference_size, sections_of
from deper_jax.prepare.eye_trackers.smi_events import is_fixation_header, read_smi_events
from deper_jax.prepare.eye_trackers.tabular import FIXATION_EVENTS, read_rows

_ASC = re.compile(r"^(\*\* CONVERTED FROM|MSG\s+\d|EFIX\s+[LR]\s|START\s+\d)", re.MULTILINE)
_TIME_WORD = re.compile("start|onset|begin|time|^t$")
_ROWS_FOR_HINTS = 500

Rows = list[list[str]]


def read_export(path: Path, options: ExportOptions) -> Export:
    """Reads the fixations of both eyes, usable or not, in the export's own frame."""
    if path.is_dir():
        raise DeperError(f"{path} is a folder. Name the exports in it, as in {path / '*.csv'}.")
    file = TableFile(path, MAX_EXPORT_BYTES)
    if file.start.startswith(b"SR_RESEARCH"):
        raise DeperError(f"{path} is a binary EyeLink recording. Convert it with edf2asc.")
    if not file.start.strip():
        raise DeperError(f"{path} is empty. Export it again, or leave it out.")
    start = file.start.decode(json.detect_encoding(file.start), errors="replace")
    if not file.is_workbook and _ASC.search(start):
        return read_asc(file, options)
    if options.onset_message or options.offset_message:
        raise DeperError(
            f"--onset-message and --offset-message are for ASC files, and {path} is none."
        )
    with file.grids() as grids:
        tops = [list(itertools.islice(grid(), _ROWS_FOR_HINTS)) for grid in grids]
        for grid, top in zip(grids, tops, strict=True):
            if any(map(is_fixation_header, top[:HEADER_WITHIN])):
                return read_smi_events(file, grid(), options)
    return _read_table(file, tops, options)


def _read_table(file: TableFile, tops: list[Rows], options: ExportOptions) -> Export:
    layout, top, at = _layout(file.path, tops, options)
    header = [column_name(cell) for cell in top[at]]
    sections = sections_of(file.path) if layout.name == "Pupil Cloud" else None
    columns, elsewhere = layout.find(header), {}
    for role, name in options.columns.items():
        if found := _named(name, header):
            columns[role] = found
        elif name.lower() == "none" and role not in ("x", "y"):
            columns.pop(role, None)
        elif sections and role in ("subject", "image"):
            columns.pop(role, None)
            elsewhere[role] = name
        else:
            known = [cell.strip() for cell in top[at] if cell.strip()]
            raise DeperError(f"{file.path}: {unknown('column', name, known)}")
    by_column = {
        name: [cells[i].strip() for cells in top[at + 1 :] if i < len(cells)]
        for i, name in enumerate(header)
    }
    hints = [
        cell.strip() for cell in top[at] if any(map(options.is_image, by_column[column_name(cell)]))
    ]
    if "x" not in options.columns:
        snapshots = glasses.find_snapshots(header)
        if snapshots and (any(map(options.is_image, snapshots)) or not hints):
            return glasses.read_snapshots(file, snapshots, columns, options)
        if not hints and layout.frame is Frame.SCREEN and glasses.is_from_glasses(header, top):
            raise glasses.scene_camera_error(file.path, layout.name)
    unused = {name: cells for name, cells in by_column.items() if name not in columns.values()}
    if "event" not in {*columns, *options.columns}:
        columns |= _event_column(unused)
    if not {"start", "end"} & {*columns, *options.columns}:
        _refuse_unread_clock(file.path, unused)
    if not {"x", "y"} <= columns.keys():
        raise DeperError(f"{file.path} has no fixations on the screen. Export those too.")
    if "duration" not in columns and not {"start", "end"} <= columns.keys():
        raise DeperError(
            f"{file.path}, row {at + 1}: no column of durations was found. Export it too, "
            "or name it with --columns duration=NAME, or with start=NAME end=NAME."
        )

    if layout.rows == "fixation" and "id" in columns:
        layout = dataclasses.replace(layout, rows="sample")

    export = Export(path=file.path, kind=layout.name, frame=layout.frame, origin=layout.origin)
    for cells in top[:at]:
        note_preamble(export, cells)
    export.image_hints = hints
    recordings = by_column[columns["recording"]] if "recording" in columns else []
    if "subject" not in columns and any(map(options.is_subject, recordings)):
        columns["subject"] = columns["recording"]
    read_rows(export, file, layout, columns, options)
    if sections:
        add_sections(export, sections, elsewhere, has_subject="subject" in columns)
    if layout is layouts.PUPIL_REFERENCE:
        export.screen = reference_size(file.path)
    return export


def _event_column(unused: dict[str, list[str]]) -> dict[str, str]:
    """Finds a column that marks some rows as fixations and others as saccades or blinks."""
    for name, cells in unused.items():
        kinds = {cell.lower() for cell in cells}
        others = kinds & {"saccade", "sacc", "sac", "blink"}
        if others and any(kind.startswith(FIXATION_EVENTS) for kind in kinds):
            return {"event": name}
    return {}


def _refuse_unread_clock(path: Path, unused: dict[str, list[str]]) -> None:
    """Refuses to make up start times where a column with a name like a clock's mostly rises."""
    for name, cells in unused.items():
        times = [float(c.replace(",", ".")) for c in cells if re.fullmatch(r"-?\d+([.,]\d+)?", c)]
        rises = sum(a < b for a, b in itertools.pairwise(times))
        if _TIME_WORD.search(name) and rises and rises >= 0.7 * (len(times) - 1):
            raise DeperError(
                f"{path}: no column of start times was recognised, but {name!r} may be one. Say "
                f"--columns 'start={name}' or 'end={name}', or start=none if it is neither."
            )


def _layout(path: Path, tops: list[Rows], options: ExportOptions) -> tuple[Layout, Rows, int]:
    """Finds the kind of table, its top rows, and which of them is the header."""
    headers = [(top, at) for top in tops for at in range(min(len(top), HEADER_WITHIN))]
    headers = [(top, at) for top, at in headers if sum(map(_is_name, top[at])) > 2]
    given = options.columns
    vendors = [] if {"x", "y"} <= given.keys() else [*layouts.VENDORS, *layouts.SCENE_CAMERAS]
    for top, at in headers if vendors else ():
        if glasses.find_snapshots(top[at]) and not layouts.TOBII_MEDIA.find(top[at], ["x"]):
            return layouts.TOBII_SCREEN, top, at
    for layout, (top, at) in itertools.product([*vendors, layouts.OTHER], headers):
        found = set(layout.find(top[at], [*layout.marks, "left"]))
        if layout is layouts.OTHER:
            found |= {role for role in given if _named(given[role], top[at])}
        if not found.issuperset(layout.marks):
            continue
        if layout in layouts.SCENE_CAMERAS:
            raise glasses.scene_camera_error(path, layout.name)
        media = layouts.TOBII_MEDIA.find(top[at], ["x"])
        if layout is layouts.TOBII_SCREEN and media and "left" not in found:
            layout = layouts.TOBII_MEDIA  # These need no placement.
        return layout, top, at
    rows = [top[at] for top, at in headers] or [cells for top in tops for cells in top[:1]]
    widest = ", ".join(max([[], *rows], key=lambda cells: len(cells)))
    raise DeperError(
        f"{path} is not a known export of fixations. Its header seems to be {widest[:300]!r}. "
        "Export fixations and not raw samples, or name the columns, as in "
        "--columns x=NAME y=NAME start=NAME duration=NAME subject=NAME image=NAME."
    )


def _is_name(cell: str) -> bool:
    return any(map(str.isalpha, cell))


def _named(name: str, header: Sequence[str]) -> str | None:
    """Finds the column of that name, or the only one that differs in spaces or punctuation."""
    if column_name(name) in header:
        return column_name(name)
    alike = [cell for cell in header if squash(cell) == squash(name)]
    return alike[0] if len(alike) == 1 else None
