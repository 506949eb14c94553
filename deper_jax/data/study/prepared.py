"""What `deper prepare` leaves in a folder, and how it tells its own files from anyone else's."""

import csv
import io
import json
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from deper_jax.data.files import file_digest, write_atomically, write_json
from deper_jax.data.study.exclusions import Exclusion
from deper_jax.errors import DeperError

RECORD = "prepare.json"
EXCLUDED = "excluded.csv"
PAGE = "overlays.html"
TABLES = ("fixations.csv", "boxes.csv", "descriptions.csv")

_TAKEN = re.compile(rf"(descriptions|fixations|boxes)\.(csv|tsv|xlsx)|images|{EXCLUDED}|{PAGE}")
_FORMULA = tuple("=+-@")


def csv_lines(rows: Iterable[Sequence[object]]) -> bytes:
    """Rows as UTF-8. Text that a spreadsheet would run gets a space before it, as readers strip."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            f" {cell}" if isinstance(cell, str) and cell.startswith(_FORMULA) else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue().encode(errors="replace")  # JSON text can hold lone surrogates.


def read_exclusions(folder: Path) -> list[Exclusion]:
    with (folder / EXCLUDED).open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file, skipinitialspace=True))[1:]
    return [Exclusion(name, int(number), reason) for name, number, reason in rows]


def write_exclusions(folder: Path, excluded: Iterable[Exclusion]) -> None:
    rows = [("file", "row", "reason"), *((e.file, e.row, e.reason) for e in excluded)]
    write_atomically(folder / EXCLUDED, csv_lines(rows))


def read_record(folder: Path) -> dict[str, Any]:
    """The digests of the tables that were written, the copied images and the notes."""
    if not (path := folder / RECORD).exists():
        return {}
    try:
        record = json.loads(path.read_bytes())
        return {key: record[key] for key in ("format", "tables", "images", "notes")}
    except (ValueError, KeyError, TypeError):
        raise _in_the_way(path) from None


def own_files(folder: Path, images: Path) -> list[Path]:
    """What a new study replaces in `folder`. Refuses all that `prepare` did not leave there."""
    record, own = read_record(folder), []
    for path in sorted(folder.iterdir()):
        if not _TAKEN.fullmatch(path.name.lower()):
            continue
        if not (record and path.name == "images" and path.is_symlink()):
            if path.resolve() == images:
                continue
            if not record or images.is_relative_to(path.resolve()) or not _as_written(path, record):
                raise _in_the_way(path)
        own.append(path)
    return own


def publish(draft: Path, folder: Path, images: Path, notes: Sequence[str]) -> None:
    """Moves a finished study in. The folder lacks descriptions.csv until all else is in place."""
    old = own_files(folder, images)
    for path in sorted(old, key=lambda path: path.name != "descriptions.csv"):
        remove(path)
    in_place = (folder / "images").exists()
    tables = {name: file_digest(draft / name) for name in TABLES if (draft / name).exists()}
    copies = [] if in_place else _files_under(draft / "images")
    write_json(folder / RECORD, {"format": 1, "tables": tables, "images": copies, "notes": notes})
    for name in (*([] if in_place else ["images"]), EXCLUDED, *tables):
        (draft / name).replace(folder / name)
    remove(draft)


def remove(path: Path) -> None:
    """Deletes a file, a folder or a link, but never what a link leads to."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _as_written(path: Path, record: dict[str, Any]) -> bool:
    if path.name == "images":
        return set(_files_under(path)) <= set(record["images"])
    return path.name in (EXCLUDED, PAGE) or record["tables"].get(path.name) == file_digest(path)


def _files_under(folder: Path) -> list[str]:
    paths = [] if folder.is_symlink() else folder.rglob("*")
    return sorted(path.relative_to(folder).as_posix() for path in paths if not path.is_dir())


def _in_the_way(path: Path) -> DeperError:
    return DeperError(
        f"{path} is in the way: `deper prepare` did not write it, or it has been edited since. "
        "Give --out another folder, or move it."
    )
