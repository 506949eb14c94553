"""Adds, corrects and withdraws the trials of a collection, each whole or not at all."""

import contextlib
import logging
import math
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import msgspec

from deper_jax.data.collection.pictures import settle_plan
from deper_jax.data.collection.records import (
    Box,
    Comparison,
    Narration,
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
from deper_jax.data.tables.rows import TableRow, column_name, read_table
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

MAX_SUBJECT = 64

_HEADERS = {
    "descriptions.csv": ["subject", "image", "description"],
    "boxes.csv": ["subject", "image", "x0", "y0", "x1", "y1", "duration", "label"],
}


class Collection:
    """A study folder that is being collected in, which `open_collection` opens.

    Its tables are read anew each time, so a row that someone has corrected or deleted stays so.
    A caller that reads and then writes holds `lock` throughout.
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

    def all_descriptions(self) -> dict[str, dict[str, str]]:
        """Returns every description, by subject and then by the name of the picture."""
        said: dict[str, dict[str, str]] = {}
        for subject, image, text in self._rows("descriptions.csv"):
            if text:
                said.setdefault(subject, {})[image] = text
        return said

    def descriptions(self, subject: str) -> dict[str, str]:
        """Returns one person's descriptions, by the name of the picture."""
        return self.all_descriptions().get(subject, {})

    def boxes(self, subject: str) -> dict[str, list[Box]]:
        """Returns one person's boxes, by the name of the picture."""
        boxes: dict[str, list[Box]] = {}
        with self.lock:
            rows = self._table("boxes.csv")
        for row in rows:
            if row["subject"] == subject:
                x0, y0, x1, y1, duration = map(row.as_float, _HEADERS["boxes.csv"][2:7])
                if math.isfinite(x0 + y0 + x1 + y1):
                    box = Box(
                        x0, y0, x1, y1, None if math.isnan(duration) else duration, row["label"]
                    )
                    boxes.setdefault(row["image"], []).append(box)
        return boxes

    def add(self, recording: Recording) -> None:
        """Stores a trial. The same one may come twice, from a page that missed the answer."""
        trial = recording.narration
        with self.lock:
            self.recover()
            if (earlier := self.descriptions(trial.subject).get(trial.image)) is None:
                self._commit(recording)
            elif earlier != trial.description:
                raise DeperError(
                    f"{trial.subject} has described this picture already. Reload the page."
                )

    def correct(self, subject: str, image: str, description: str, boxes: list[Box]) -> None:
        """Replaces the words and boxes of a stored trial, and keeps the record of its making."""
        with self.lock:
            self.recover()
            if image not in self.descriptions(subject):
                raise DeperError(f"{subject} has no description of this picture. Reload the page.")
            narration = Narration(subject, image, description)
            if (path := self._record("recordings", subject, image)).exists():
                made = read_record(path, Recording).narration
                narration = msgspec.structs.replace(made, description=description)
            self._commit(Recording(narration, boxes))

    def withdraw(self, subject: str, image: str) -> None:
        """Deletes a trial's rows, its recording, and its words where they are a reference."""
        with self.lock:
            self.recover()
            self._commit(Recording(Narration(subject, image, description=""), []))

    def remove(self, subject: str) -> None:
        """Deletes all that is stored of a person, even of trials whose rows are gone already."""
        with self.lock:
            self.recover()
            self._record("comparisons", subject).unlink(missing_ok=True)
            for image in self.plan.pictures:
                self._record("recordings", subject, image).unlink(missing_ok=True)
            for table in ("boxes.csv", "descriptions.csv"):
                self._put(table, [subject], [])

    def recover(self) -> None:
        """Checks the tables, and completes a change that a crash or a full disk cut short."""
        for name in _HEADERS:
            self._rows(name)
        if self._pending.exists():
            self._apply(recording := read_record(self._pending, Recording))
            log.info("Completed the last change of %s.", recording.narration.subject)

    def comparison(self, subject: str) -> Comparison | None:
        """Returns a person's comparison, once its texts have been written."""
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

    def _commit(self, recording: Recording) -> None:
        """Notes a change before making it, so that `recover` can complete it after a crash."""
        write_record(self._pending, recording)
        self._apply(recording)

    def _apply(self, recording: Recording) -> None:
        """Makes the files agree with a recording, or withdraws its trial if it has no words.

        It can be repeated. The description comes last, since it is what makes a trial exist.
        """
        trial = recording.narration
        key = [trial.subject, trial.image]
        self._put("boxes.csv", key, [msgspec.structs.astuple(box) for box in recording.boxes])
        self._put("descriptions.csv", key, [[trial.description]] if trial.description else [])
        kept = self._record("recordings", *key)
        if trial.description:
            kept.parent.mkdir(exist_ok=True)
            self._pending.replace(kept)
            return
        kept.unlink(missing_ok=True)
        if comparison := self.comparison(trial.subject):
            for pair in comparison.pairs:
                if pair.image == trial.image:
                    pair.reference = None
            self.save_comparison(comparison)
        self._pending.unlink()

    def _put(self, table: str, key: list[str], cells: Sequence[Sequence[object]]) -> None:
        """Replaces the rows that begin with `key` where they stand, or else adds to the end."""
        rows = self._rows(table)
        place = next((i for i, row in enumerate(rows) if row[: len(key)] == key), len(rows))
        later = [row for row in rows[place:] if row[: len(key)] != key]
        new = [[*key, *row] for row in cells]
        content = csv_lines([_HEADERS[table], *rows[:place], *new, *later])
        write_atomically(self.folder / table, content)

    def _rows(self, table: str) -> list[list[str]]:
        with self.lock:
            return [[row[column] for column in _HEADERS[table]] for row in self._table(table)]

    def _table(self, table: str) -> list[TableRow]:
        """Reads a table, but refuses one that would lose something or be hidden if rewritten."""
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
        return list(read_table(file, header))

    def _record(self, kind: str, *key: str) -> Path:
        return self.folder / kind / f"{digest(*key)[:24]}.json"


@contextlib.contextmanager
def open_collection(
    folder: Path,
    images: Path | None = None,
    examples: int | None = None,
    comparisons: int | None = None,
    fallback: Path | None = None,
) -> Iterator[Collection]:
    """Begins a collection or goes on with one, and keeps other processes out meanwhile.

    `settle_plan` says what the options mean.
    """
    if folder.exists() and not folder.is_dir():
        raise DeperError(f"{folder} is a file. Name a folder for the study.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = filelock.FileLock(folder / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise DeperError(f"Another `deper serve` is collecting in {folder}.") from None
    with held:
        collection = Collection(
            folder, settle_plan(folder, images, examples, comparisons, fallback)
        )
        collection.recover()
        collection.comparisons()  # A damaged one would keep the table from everyone.
        yield collection


def subject_id(typed: str) -> str:
    """Returns a name as the tables hold it, whatever spaces and Unicode form it was typed in."""
    subject = unicodedata.normalize("NFC", " ".join(typed.split()))
    if not 0 < len(subject) <= MAX_SUBJECT:
        raise DeperError(f"Give a name or code of 1 to {MAX_SUBJECT} characters.")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in subject):
        raise DeperError("A name or code cannot hold control characters.")
    return subject
