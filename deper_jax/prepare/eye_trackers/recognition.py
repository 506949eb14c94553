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
from deper_jax.prepare.eye_trackers import layouts
from deper_jax.prepare.eye_trackers.export import MAX_EXPORT_BYTES, Export, ExportOptions
from deper_jax.prepare.eye_trackers.eyelink_asc import read_asc
from deper_jax.prepare.eye_trackers.layouts import Layout, squash
from deper_jax.prepare.eye_trackers.preamble import note_preamble
from deper_jax.prepare.eye_trackers.pupil_cloud import add_sections, reference_size, sections_of
from deper_jax.prepare.eye_trackers.smi_events import is_fixation_header, read_smi_events
from deper_jax.prepare.eye_trackers.tabular import read_rows

_ASC = re.compile(r"^(\*\* CONVERTED FROM|MSG\s+\d|EFIX\s+[LR]\s|START\s+\d)", re.MULTILINE)
_ROWS_FOR_HINTS = 500

Rows = list[list[str]]


def read_export(path: Path, reading: ExportOptions) -> Export:
    """The fixations of both eyes, usable or not, as yet in the export's own frame."""
    if path.is_dir():
        raise DeperError(f"{path} is a folder. Name the exports in it, as in {path / '*.csv'}.")
    file = TableFile(path, MAX_EXPORT_BYTES)
    if file.start.startswith(b"SR_RESEARCH"):
        raise DeperError(f"{path} is a binary EyeLink recording. Convert it with edf2asc.")
    if not file.start.strip():
        raise DeperError(f"{path} is empty. Export it again, or leave it out.")
    start = file.start.decode(json.detect_encoding(file.start), errors="replace")
    if not file.is_workbook and _ASC.search(start):
        return read_asc(file, reading)
    with file.grids() as grids:
        tops = [list(itertools.islice(grid(), _ROWS_FOR_HINTS)) for grid in grids]
        for grid, top in zip(grids, tops, strict=True):
            if any(map(is_fixation_header, top[:HEADER_WITHIN])):
                return read_smi_events(file, grid(), reading)
    return _read_table(file, tops, reading)


def _read_table(file: TableFile, tops: list[Rows], reading: ExportOptions) -> Export:
    layout, top, at = _layout(file.path, tops, reading)
    header = [column_name(cell) for cell in top[at]]
    sections = sections_of(file.path) if layout.name == "Pupil Cloud" else None
    columns, elsewhere = layout.find(header), {}
    for role, name in reading.columns.items():
        if found := _named(name, header):
            columns[role] = found
        elif sections and role in ("subject", "image"):
            columns.pop(role, None)
            elsewhere[role] = name
        else:
            known = [cell.strip() for cell in top[at] if cell.strip()]
            raise DeperError(f"{file.path}: {unknown('column', name, known)}")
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
    export.image_hints = [
        name.strip()
        for i, name in enumerate(top[at])
        if any(reading.is_image(cells[i].strip()) for cells in top[at + 1 :] if i < len(cells))
    ]
    if "subject" not in columns and "recording" in columns:
        i = header.index(columns["recording"])
        if any(reading.is_subject(cell) for cells in top[at + 1 :] for cell in cells[i : i + 1]):
            columns["subject"] = columns["recording"]
    read_rows(export, file, layout, columns, reading)
    if sections:
        add_sections(export, sections, elsewhere, has_subject="subject" in columns)
    if layout is layouts.PUPIL_REFERENCE:
        export.screen = reference_size(file.path)
    return export


def _layout(path: Path, tops: list[Rows], reading: ExportOptions) -> tuple[Layout, Rows, int]:
    """The kind of table, its top rows, and which of them is the header."""
    headers = [(top, at) for top in tops for at in range(min(len(top), HEADER_WITHIN))]
    headers = [(top, at) for top, at in headers if sum(map(_is_name, top[at])) > 2]
    given = reading.columns
    vendors = [] if {"x", "y"} <= given.keys() else [*layouts.VENDORS, *layouts.SCENE_CAMERAS]
    for layout, (top, at) in itertools.product([*vendors, layouts.OTHER], headers):
        found = set(layout.find(top[at], [*layout.marks, "left"]))
        if layout is layouts.OTHER:
            found |= {role for role in given if _named(given[role], top[at])}
        if not found.issuperset(layout.marks):
            continue
        if layout in layouts.SCENE_CAMERAS:
            raise DeperError(
                f"{path} holds {layout.name} fixations in the scene camera's video, which say "
                "nothing about the picture. Export those of a surface, or of the Marker Mapper or "
                "Reference Image Mapper."
            )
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
    """The column of that name, or else the only one that differs in spaces or punctuation."""
    if column_name(name) in header:
        return column_name(name)
    alike = [cell for cell in header if squash(cell) == squash(name)]
    return alike[0] if len(alike) == 1 else None
