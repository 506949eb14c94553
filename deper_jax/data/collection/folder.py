"""Adds trials and choices to a collection's folder, each whole or not at all."""

import contextlib
import logging
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import msgspec

from deper_jax.data.collection.pictures import settle_plan
from deper_jax.data.collection.records import (
    Comparison,
    Plan,
    Recording,
    read_record,
    write_record,
)
from deper_jax.data.encoding import is_unicode
from deper_jax.data.files import digest, write_atomically
from deper_jax.data.study.prepared import csv_lines
from deper_jax.data.study.table_files import find_table
from deper_jax.data.tables.file import TableFile
from deper_jax.data.tables.rows import column_name, read_table
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

MAX_SUBJECT = 64

_HEADERS = {
    "descriptions.csv": ["subject", "image", "description"],
    "boxes.csv": ["subject", "image", "x0", "y0", "x1", "y1", "duration", "label"],
}


class Collection:
    """The tables are the truth, so a row that someone has corrected or deleted stays so.

    Whoever reads and then writes holds `lock`.
    """

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan, self.lock = folder, plan, threading.RLock()
        self._pending = folder / ".pending.json"

    def image(self, name: str) -> Path:
        return self.folder / "images" / name

    def subjects(self) -> set[str]:
        """Returns everyone who has a trial or a comparison."""
        with self.lock:
            described = {subject for subject, *_ in self._rows("descriptions.csv")}
            return described | {comparison.subject for comparison in self.comparisons()}

    def descriptions(self, subject: str) -> dict[str, str]:
        """One person's, by the name of the picture."""
        with self.lock:
            rows = self._rows("descriptions.csv")
        return {image: text for who, image, text in rows if who == subject and text}

    def add(self, recording: Recording) -> None:
        """The same trial may come twice, from a page that missed the first answer."""
        trial = recording.narration
        with self.lock:
            self.recover()
            if (earlier := self.descriptions(trial.subject).get(trial.image)) is None:
                write_record(self._pending, recording)
                self._apply(recording)
            elif earlier != trial.description:
                raise DeperError(
                    f"{trial.subject} has described this picture already. Reload the page."
                )

    def recover(self) -> None:
        """Checks the tables, and completes a trial that a crash or a full disk cut short."""
        for name in _HEADERS:
            self._rows(name)
        if self._pending.exists():
            self._apply(recording := read_record(self._pending, Recording))
            log.info("Recovered the last trial of %s.", recording.narration.subject)

    def comparison(self, subject: str) -> Comparison | None:
        with self.lock:
            path = self._record("comparisons", subject)
            return read_record(path, Comparison) if path.exists() else None

    def comparisons(self) -> list[Comparison]:
        with self.lock:
            paths = sorted(self.folder.glob("comparisons/[!.]*.json"))
            return [read_record(path, Comparison) for path in paths]

    def save_comparison(self, comparison: Comparison) -> None:
        with self.lock:
            write_record(self._record("comparisons", comparison.subject), comparison)

    def _apply(self, recording: Recording) -> None:
        """Can be repeated. The description comes last, since it is what makes the trial exist."""
        trial = recording.narration
        key = [trial.subject, trial.image]
        self._put("boxes.csv", key, [msgspec.structs.astuple(box) for box in recording.boxes])
        self._put("descriptions.csv", key, [[trial.description]])
        kept = self._record("recordings", *key)
        kept.parent.mkdir(exist_ok=True)
        self._pending.replace(kept)

    def _put(self, table: str, key: list[str], cells: Sequence[Sequence[object]]) -> None:
        others = [row for row in self._rows(table) if row[:2] != key]
        added = csv_lines([*key, *row] for row in cells)
        write_atomically(self.folder / table, csv_lines([_HEADERS[table], *others]) + added)

    def _rows(self, table: str) -> list[list[str]]:
        """Refuses a table that would lose something, or be hidden, when it is written again."""
        if not (path := find_table(self.folder, table.removesuffix(".csv"))):
            return []
        file, header = TableFile(path), _HEADERS[table]
        with file.grids() as grids:
            tops = [sorted(map(column_name, next(grid(), []))) for grid in grids]
        # Any other encoding is only a guess, and a wrong one would be written into the file.
        if path.name != table or sorted(header) not in tops or not is_unicode(file.encoding):
            raise DeperError(
                f"Nothing can be added to {path} as it is now. Save it as CSV in UTF-8, named "
                f"{table}, with just the columns {', '.join(header)} in its first row."
            )
        return [[row[column] for column in header] for row in read_table(file, header)]

    def _record(self, kind: str, *key: str) -> Path:
        return self.folder / kind / f"{digest(*key)[:24]}.json"


@contextlib.contextmanager
def open_collection(
    folder: Path,
    images: Path | None = None,
    examples: int | None = None,
    comparisons: int | None = None,
) -> Iterator[Collection]:
    """Begins a collection or goes on with one, and keeps other processes out meanwhile."""
    if folder.exists() and not folder.is_dir():
        raise DeperError(f"{folder} is a file. Name a folder for the study.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise DeperError(f"Another `deper serve` is collecting in {folder}.") from None
    with held:
        collection = Collection(folder, settle_plan(folder, images, examples, comparisons))
        collection.recover()
        collection.comparisons()  # A damaged one would keep the table from everyone.
        yield collection


def subject_id(typed: str) -> str:
    """As the tables hold it, so that one name is one person however it was typed."""
    subject = unicodedata.normalize("NFC", " ".join(typed.split()))
    if not 0 < len(subject) <= MAX_SUBJECT:
        raise DeperError(f"Give a name or code of 1 to {MAX_SUBJECT} characters.")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in subject):
        raise DeperError("A name or code cannot hold control characters.")
    return subject
