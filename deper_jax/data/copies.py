"""Studies and models in a bucket, copied into the cache."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from deper_jax.data import bucket
from deper_jax.data.files import WriteError, cache_dir, digest, write_json
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

_VERSION = ("size", "crc32c", "generation")


def resolved(path: str | os.PathLike[str]) -> str:
    """An address as it is, and a local path made absolute, so that it can be kept in a config."""
    return os.fspath(path) if bucket.is_remote(path) else str(local_copy(path))


def local_copy(path: str | os.PathLike[str]) -> Path:
    """A file or folder to read, as an absolute path. From a bucket, what has changed is fetched."""
    if not bucket.is_remote(path):
        return Path(path).expanduser().absolute()
    with _fetched(path) as (copy, _):
        return copy


@contextlib.contextmanager
def borrowed(path: str | os.PathLike[str]) -> Iterator[Path]:
    """As `local_copy`, for what holds people's words or gaze, which must not stay in the cache.

    Of a bucket's folder, only the pictures under `images/` are kept afterwards.
    """
    if not bucket.is_remote(path):
        yield local_copy(path)
        return
    with _fetched(path) as (copy, files):
        try:
            yield copy
        finally:
            for file in files:
                if not file.as_posix().lower().startswith(f"{copy.as_posix().lower()}/images/"):
                    file.unlink(missing_ok=True)


@contextlib.contextmanager
def _fetched(path: str | os.PathLike[str]) -> Iterator[tuple[Path, list[Path]]]:
    """The copy and its files, which no other process changes meanwhile."""
    key = bucket.key_of(path)
    found = {k: [str(v.get(name)) for name in _VERSION] for k, v in bucket.listing(key).items()}
    if not found:
        raise DeperError(f"There is nothing at {path}.")
    home = cache_dir("copies", digest(key)[:16])
    try:
        home.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(home / ".lock").acquire()
    except OSError as error:
        raise WriteError(f"The copy of {path} in the cache {home}", error) from error
    note, noted = home / ".versions.json", {}
    with lock:
        with contextlib.suppress(OSError, ValueError):
            noted = json.loads(note.read_bytes())
        fresh = {k: v for k, v in found.items() if noted.get(k) == v and _is_whole(home / k, v)}
        for gone in noted.keys() - fresh.keys():
            (home / gone).unlink(missing_ok=True)
        # What is noted without a version is fetched again or removed, should this be cut off.
        write_json(note, dict.fromkeys(found) | fresh)
        if wanted := sorted(found.keys() - fresh.keys()):
            log.info("Copying %d file(s) from %s.", len(wanted), path)
            bucket.for_each(lambda name: bucket.download(name, home / name), wanted)
            write_json(note, found)
        yield home / key, [home / name for name in found]


def _is_whole(file: Path, version: list[str]) -> bool:
    return file.is_file() and str(file.stat().st_size) == version[0]
