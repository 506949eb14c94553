"""A folder that a job reads and writes, wherever it lies and however many hosts the job has."""

import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np

from deper_jax.data import bucket
from deper_jax.data.files import WriteError, as_json, write_atomically
from deper_jax.errors import DeperError
from deper_jax.storage import mirror
from deper_jax.storage.exchange import once
from deper_jax.storage.tensors import read_note, read_tensors, tensor_bytes


@dataclasses.dataclass(frozen=True)
class Folder:
    """Every host makes the same calls, the first alone touches the files, and all get its answer.

    A folder in a bucket is worked on in a private copy at `path`, and each change is uploaded
    before the call returns. As text, a Folder is the path or address that the user knows.
    """

    path: Path

    @classmethod
    def open(cls, address: str | os.PathLike[str]) -> Self:
        folder = cls(mirror.working_copy(address))
        once(mirror.pull)(folder.path)
        return folder

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.path / name)

    def __str__(self) -> str:
        return mirror.address(self.path)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def is_remote(self) -> bool:
        return bucket.is_remote(str(self))

    @once
    def has(self, name: str) -> bool:
        """Whether there is a file or folder of this name. A bucket's is fetched if need be."""
        mirror.fetch(self.path / name)
        return (self.path / name).exists()

    @once
    def names(self, pattern: str) -> list[str]:
        """The paths that match a glob pattern, relative to the folder."""
        return sorted(path.relative_to(self.path).as_posix() for path in self.path.glob(pattern))

    @once
    def read(self, name: str) -> bytes:
        """A file's content, which is empty where there is no such file."""
        return (self.path / name).read_bytes() if (self.path / name).is_file() else b""

    @once
    def read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            cause = mirror.address(error)
            raise DeperError(
                f"{self / name} is missing or damaged ({cause}). Restore it."
            ) from error

    @once
    @mirror.by_address()
    def read_tensors(self, name: str, kind: str) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        return read_tensors(self.path / name, kind)

    @once
    @mirror.by_address()
    def read_note(self, name: str, kind: str) -> dict[str, Any]:
        """What `read_tensors` gives beside the arrays, without reading them."""
        return read_note(self.path / name, kind)

    @once
    def write(self, name: str, content: bytes | str) -> None:
        """Replaces the file as a whole, or else leaves it as it was."""
        write_atomically(self.path / name, content)
        mirror.push()

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, as_json(value))

    def write_tensors(self, name: str, kind: str, arrays: Mapping[str, Any], **note: Any) -> None:
        self.write(name, tensor_bytes(kind, arrays, **note))

    @once
    def remove(self, *names: str) -> None:
        """Deletes these files and folders, where they exist."""
        for path in (self.path / name for name in names):
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        mirror.push()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other jobs out of the folder, for no longer than this one lives."""

        @once
        def take() -> bool:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                if self.is_remote:
                    return stack.enter_context(mirror.held(self.path))
                return bool(stack.enter_context(filelock.FileLock(self.path / ".lock", timeout=0)))
            except filelock.Timeout:
                return False
            except OSError as error:
                raise WriteError(self, error) from error

        with contextlib.ExitStack() as stack:
            if not take():
                raise DeperError(
                    f"Another process is training in {self}. Wait for it, or take another workdir."
                )
            yield
