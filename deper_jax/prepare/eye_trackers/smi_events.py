"""Reads SMI's event files, which have a header for each type of event."""

import bisect
import collections
import math
import re
from collections.abc import Hashable, Iterable, Sequence

from deper_jax.data.study.exclusions import CUT_OFF
from deper_jax.data.tables.file import TableFile
from deper_jax.data.tables.rows import TableRow, column_name
from deper_jax.errors import DeperError, unknown
from deper_jax.prepare.eye_trackers.clocks import to_seconds
from deper_jax.prepare.eye_trackers.export import Export, ExportOptions, Fixation, eye_of
from deper_jax.prepare.eye_trackers.messages import Meaning, Message
from deper_jax.prepare.eye_trackers.numbers import NumberReader
from deper_jax.prepare.eye_trackers.preamble import note_preamble

_NUMBERS = ("location x", "location y", "start", "duration")
_USER_EVENT = ["event type", "trial", "number", "start", "description"]
_FILE_NAME = re.compile(r".+\.[a-z][a-z0-9]{2,3}", re.IGNORECASE)


def is_fixation_header(cells: Sequence[str]) -> bool:
    """Whether a row is the header of the fixations in an SMI event file."""
    return {"event type", *_NUMBERS} <= set(map(column_name, cells))


def read_smi_events(file: TableFile, grid: Iterable[list[str]], options: ExportOptions) -> Export:
    """Reads the fixations. A message, a column or else the preamble names each picture."""
    export, numbers = Export(path=file.path, kind="SMI BeGaze"), NumberReader()
    columns = {"image": "image"} | {r: column_name(name) for r, name in options.columns.items()}
    header: list[str] = []
    stimulus, block, short = "", 0, None
    onsets: dict[Hashable, list[tuple[float, str]]] = collections.defaultdict(list)
    for number, cells in enumerate(grid, 1):
        cells = [cell.strip() for cell in cells]
        if not any(cells):
            continue
        if short:
            raise short.error("there are fewer cells than in the header. Use the untouched export.")
        event, _, eye = column_name(cells[0]).partition(" ")
        if event == "fixation" and header:
            row = TableRow(file.path, number, dict(zip(header, cells, strict=False)))
            if any(cells[len(header) :]):
                raise row.error("there are more cells than in the header. Export it with tabs.")
            if len(cells) < len(header) and not any(cells[header.index("location y") + 1 :]):
                short = row
                export.fixations.append(Fixation(row=number, problem=CUT_OFF))
                continue
            x, y, start, duration = (numbers(row, name) for name in _NUMBERS)
            fixation = Fixation(row=number, x=x, y=y, start=start, duration=duration)
            fixation.subject = row[columns.get("subject", "")] or export.subject
            fixation.image = (
                stimulus if row[columns["image"]] in ("", "-") else row[columns["image"]]
            )
            fixation.eye, fixation.showing = eye_of(eye), (block, row["trial"])
            export.fixations.append(fixation)
        elif is_fixation_header(cells):
            header, block = [column_name(cell) for cell in cells if cell], block + 1
            for name in options.columns.values():
                if column_name(name) not in [*header, "stimulus", "subject"]:
                    raise DeperError(f"{file.path}: {unknown('column', name, filter(None, cells))}")
        elif event == "userevent":
            row = TableRow(file.path, number, dict(zip(_USER_EVENT, cells, strict=False)))
            message = row["description"].removeprefix("# Message:").strip()
            if options.is_image(message) or _FILE_NAME.fullmatch(message):
                onsets[block, row["trial"]].append((numbers(row, "start"), message))
            elif Message(0, message).meaning in (Meaning.OTHER, Meaning.GONE):
                onsets[block, row["trial"]].append((numbers(row, "start"), ""))
            export.other_rows += 1
        elif event in ("saccade", "blink", "trigger"):
            export.other_rows += 1
        elif (line := note_preamble(export, cells))[0] == "stimulus":
            stimulus = line[1]

    for messages in onsets.values():
        messages.sort()
    for fixation in export.fixations:
        messages = onsets[fixation.showing]
        if any(image for _, image in messages):
            latest = bisect.bisect_right(messages, fixation.start, key=lambda each: each[0]) - 1
            fixation.onset, image = messages[latest] if latest >= 0 else (math.nan, "")
            if "image" not in options.columns or columns["image"] not in header:
                fixation.image = image
            fixation.showing = (fixation.showing, latest)
    numbers.refuse_thousands()
    to_seconds(export, options.time_unit or "us", "us", ("start", "duration"))
    return export
