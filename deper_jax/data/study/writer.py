"""Writes a study folder a trial at a time. It appears whole or not at all, and can be resumed."""

import contextlib
import json
import logging
import math
import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any, Self

import filelock
import numpy as np

from deper_jax.data.files import digest, write_json
from deper_jax.data.study import prepared
from deper_jax.data.study.description_table import text_fault
from deper_jax.data.study.exclusions import group_exclusions
from deper_jax.data.study.image_folder import ImageFolder, check_image_folder
from deper_jax.data.tables.delimited import swallowed_rows
from deper_jax.data.tables.rows import read_table
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

Numbers = np.ndarray | Sequence[Sequence[float]]


class StudyWriter:
    """A context manager: the study is put in place when the block ends without an error.

    Args:
        out: The study's folder. An earlier, unedited result of `prepare` there is replaced.
        images: The folder that image names are under. The study links to it; where links cannot
            be made, the images in use are copied.
        columns: Those of `split`, `scene` and `label` that the tables are to have.
        identity: JSON values that tell this job from others. An interrupted job with the same
            identity goes on from its last `checkpoint`.
        copy_images: Copy the images in use even where a link could be made.

    Attributes:
        position: What the last `checkpoint` was given; None at a fresh start.
        images: Matches names to the files under the image folder.
        notes: Sentences for the summary.
    """

    def __init__(
        self,
        out: Path,
        images: Path,
        *,
        columns: Sequence[str] = (),
        identity: Any = None,
        copy_images: bool = False,
    ) -> None:
        check_folders(out, images)
        self.position: Any = None
        self.images = ImageFolder(images.resolve())
        self.notes: list[str] = []
        self._out, self._draft, self._copy = out, out / ".preparing", copy_images
        self._identity = digest(identity, str(self.images.root), list(columns), copy_images)
        optional = [name for name in ("split", "scene") if name in columns]
        label = ["label"] if "label" in columns else []
        self._headers = {
            "descriptions.csv": ["subject", "image", "description", *optional],
            "fixations.csv": ["subject", "image", "x", "y", "start", "duration"],
            "boxes.csv": ["subject", "image", "x0", "y0", "x1", "y1", "duration", *label],
            prepared.EXCLUDED: ["file", "row", "reason"],
        }
        self._files: dict[str, IO[bytes]] = {}
        self._written: set[tuple[str, str]] = set()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            if not self._out.exists():
                self._out.mkdir(parents=True)
                stack.callback(_remove_if_empty, self._out)
            lock = self._out / ".preparing.lock"
            try:
                stack.enter_context(filelock.FileLock(lock, timeout=0))
            except filelock.Timeout:
                raise DeperError(f"Another `deper prepare` is writing {self._out}.") from None
            stack.callback(_unlink_if_possible, lock)
            if not self._resume():
                self._start()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._cleanup:
            try:
                for file in self._files.values():
                    file.close()
                if kind is None:
                    self.position = None
                    self._publish()
            finally:
                if self.position is None:
                    prepared.remove(self._draft)

    def add(
        self,
        subject: str,
        image: str,
        description: str,
        *,
        origin: tuple[object, int],
        split: str | None = None,
        scene: str = "",
        fixations: Numbers = (),
        boxes: Numbers = (),
        labels: Sequence[str] = (),
    ) -> bool:
        """Writes a trial, with attention as in `Trial`, and says whether it could be used.

        One with blank text, without its image or met before is excluded under `origin`, the file
        and row that it came from. `labels` name the boxes.
        """
        subject, match = " ".join(_text(subject).splitlines()), self.images.match(image)
        description = _text(description)
        if swallowed_rows([subject, match.name, description], ","):  # A reader would refuse it.
            description = " ".join(description.splitlines())
        key = subject, match.name
        reason = text_fault(subject, description) or match.problem
        if reason or key in self._written:
            self.exclude(*origin, reason or f"repeated trial: {subject} and {match.name}")
            return False
        self._written.add(key)
        if not (self._draft / "images").is_symlink():
            self._copy_image(match.name)
        optional = {"split": split, "scene": scene}
        given = [optional[name] for name in self._headers["descriptions.csv"][3:]]
        self._write("descriptions.csv", [[*key, description, *given]])
        if len(fixations):
            self._write("fixations.csv", ([*key, *row] for row in _rounded(fixations)))
        if len(boxes):
            width = len(self._headers["boxes.csv"])
            rows = zip(_rounded(boxes), labels if len(labels) else [""] * len(boxes), strict=True)
            self._write("boxes.csv", ([*key, *row, label][:width] for row, label in rows))
        return True

    def exclude(self, file: object, row: int, reason: str) -> None:
        """Records a row of the source that is left out. `reason` is as in `Exclusion`."""
        self._write(prepared.EXCLUDED, [(str(file), row, reason[:1000])])

    def checkpoint(self, position: Any) -> None:
        """Keeps all that was added so far, and `position`, a JSON value, for a later start."""
        for file in self._files.values():
            file.flush()
            os.fsync(file.fileno())
        sizes = {path.name: path.stat().st_size for path in self._draft.glob("*.csv")}
        state = {"identity": self._identity, "position": position, "notes": self.notes}
        write_json(self._draft / "progress.json", state | {"sizes": sizes})
        self.position = position

    def _start(self) -> None:
        prepared.remove(self._draft)
        self._draft.mkdir()
        self._write("descriptions.csv", [])
        self._write(prepared.EXCLUDED, [])
        if not self._copy:
            try:
                (self._draft / "images").symlink_to(self.images.root, target_is_directory=True)
            except OSError as error:
                log.warning("Cannot link to the images (%s); copying those in use.", error.strerror)

    def _resume(self) -> bool:
        try:
            state = json.loads((self._draft / "progress.json").read_bytes())
            sizes = state["sizes"]
            whole = all((self._draft / name).stat().st_size >= sizes[name] for name in sizes)
        except (OSError, ValueError):
            return False
        if not whole or state["identity"] != self._identity:
            return False
        for path in self._draft.glob("*.csv"):
            if path.name in sizes:
                os.truncate(path, sizes[path.name])
            else:
                path.unlink()
        rows = read_table(self._draft / "descriptions.csv", ("subject", "image"))
        self._written = {(row["subject"], row["image"]) for row in rows}
        self.position, self.notes = state["position"], state["notes"]
        log.info("Resuming %s after %s trials.", self._out, f"{len(self._written):,}")
        return True

    def _write(self, name: str, rows: Iterable[Sequence[object]]) -> None:
        if name not in self._files:
            self._files[name] = (self._draft / name).open("ab")
            if not self._files[name].tell():
                self._files[name].write(prepared.csv_lines([self._headers[name]]))
        self._files[name].write(prepared.csv_lines(rows))

    def _copy_image(self, name: str) -> None:
        if not (copy := self._draft / "images" / name).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.images.root / name, partial := self._draft / "copying")
            partial.replace(copy)

    def _publish(self) -> None:
        if not self._written:
            groups = group_exclusions(prepared.read_exclusions(self._draft)).values()
            faults = [
                f"\n  {rows[0].file}, row {rows[0].row}: {rows[0].reason} ({len(rows):,} in all)"
                for rows in sorted(groups, key=len, reverse=True)[:5]
            ]
            raise DeperError(f"No trial can be used, so nothing was written.{''.join(faults)}")
        prepared.publish(self._draft, self._out, self.images.root, self.notes)


def check_folders(out: Path, images: Path) -> None:
    """Refuses what a `StudyWriter` would, for those with slow work to do before making one."""
    check_image_folder(images)
    if out.exists() and not out.is_dir():
        raise DeperError(f"{out} is a file. Give --out a folder.")
    if out.exists():
        prepared.own_files(out, images.resolve())


def _text(text: str) -> str:
    return text.replace("\0", " ").strip()  # A null would pass for UTF-16.


def _rounded(numbers: Numbers) -> list[list[float | str]]:
    rows = (np.asarray(numbers, float).round(6) + 0).tolist()
    return [["" if math.isnan(value) else value for value in row] for row in rows]


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _unlink_if_possible(lock: Path) -> None:
    with contextlib.suppress(OSError):  # Windows keeps an open file, and filelock removes it there.
        lock.unlink()
