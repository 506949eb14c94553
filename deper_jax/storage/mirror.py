"""Runs in a bucket. This process works in a private copy, and pushes what it has changed.

All of this does nothing for a folder that is local in the first place.
"""

import contextlib
import functools
import logging
import os
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from deper_jax.data import bucket
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

# A bucket cannot rename a folder into place. Orbax's file of this name is the last to go up and
# the first to be deleted, so a checkpoint is whole if it has one.
LAST = "_CHECKPOINT_METADATA"
_READ = (".json", ".jsonl", ".safetensors")
# Seconds between the signs of life from the process that holds a folder.
_BEAT = 10.0

_PREFIX = f"deper-{uuid.uuid4().hex[:8]}-"
_pushed: dict[Path, tuple[int, ...]] = {}
_holding: dict[str, bytes] = {}


def working_copy(path: str | os.PathLike[str]) -> Path:
    """The absolute folder to work in. That of a bucket is empty until it is pulled."""
    if bucket.is_remote(path):
        return _root() / bucket.key_of(path)
    return Path(path).expanduser().absolute()


def address(text: object) -> str:
    """A path or a message, with the buckets' addresses in place of their working copies."""
    return str(text).replace(f"{_root()}/", bucket.SCHEME) if _is_copy(text) else str(text)


@contextlib.contextmanager
def by_address() -> Iterator[None]:
    """Makes errors name the folders that the user knows."""
    try:
        yield
    except DeperError as error:
        error.args = (address(error),)
        raise


def pull(folder: Path, *, everything: bool = False) -> None:
    """Fetches the folder's own records and weights, or else `everything` under it."""
    if not _is_copy(folder):
        return
    for path in [p for p in folder.glob("**/*" if everything else "*") if p.is_file()]:
        path.unlink()
        _pushed.pop(path, None)

    keys = bucket.listing(_key(folder), None if everything else 1)
    bucket.for_each(_download, [key for key in keys if everything or key.endswith(_READ)])


def fetch(path: Path) -> None:
    """Fetches one file that `pull` has passed over, if the bucket has it."""
    unknown = _is_copy(path) and not path.exists() and path not in _pushed
    if unknown and _key(path) in bucket.listing(_key(path), 1):
        _download(_key(path))


def push() -> None:
    """Uploads what has changed in any working copy, and then deletes what was removed from it."""
    if not _temporary.cache_info().currsize:
        return
    for lock, owner in _holding.items():
        if not (bucket.read(lock) or b"").startswith(owner):
            raise DeperError(f"Another process has taken {bucket.SCHEME}{lock}, so this one stops.")

    def upload(path: Path) -> None:
        version = _version(path)
        bucket.write(_key(path), path.read_bytes())
        _pushed[path] = version

    def delete(path: Path) -> None:
        bucket.delete(_key(path))
        del _pushed[path]

    present = {path for path in _root().rglob("*") if path.is_file()}
    changed = [path for path in present if _pushed.get(path) != _version(path)]
    removed = _pushed.keys() - present
    for action, paths, last in (
        (upload, changed, False),
        (upload, changed, True),
        (delete, removed, True),
        (delete, removed, False),
    ):
        bucket.for_each(action, [path for path in paths if (path.name == LAST) == last])


@contextlib.contextmanager
def held(folder: Path) -> Iterator[bool]:
    """Keeps others out of a bucket's folder, and tells whether that could be done.

    The holder keeps rewriting an object there. One that stays the same was left by a killed run.
    """
    lock, owner, done = f"{_key(folder)}/.lock", uuid.uuid4().hex.encode(), threading.Event()
    if found := bucket.read(lock):
        log.info("Waiting to see if another process is training in %s.", address(folder))
        time.sleep(3 * _BEAT)
        if bucket.read(lock) not in (found, None):
            yield False
            return

    def is_ours() -> bool:
        return (bucket.read(lock) or b"").startswith(owner)

    def beat() -> None:
        while not done.wait(_BEAT):
            with contextlib.suppress(DeperError):  # A lasting fault shows at the next push.
                if is_ours():
                    bucket.write(lock, owner + uuid.uuid4().hex.encode())

    bucket.write(lock, owner)
    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        pull(folder, everything=True)
        _holding[lock] = owner
        yield True
        push()
    finally:
        done.set()
        thread.join()
        _holding.pop(lock, None)
        for path in [p for p in folder.rglob("*") if p.is_file()]:
            if _pushed.get(path) != _version(path):  # No later push is to send it without the lock.
                path.unlink()
        for path in [p for p in _pushed if not p.exists()]:
            del _pushed[path]
        with contextlib.suppress(DeperError):
            if is_ours():
                bucket.delete(lock)


@functools.cache
def _temporary() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)


def _download(key: str) -> None:
    bucket.download(key, _root() / key)
    _pushed[_root() / key] = _version(_root() / key)


def _root() -> Path:
    return Path(_temporary().name)


def _is_copy(path: object) -> bool:
    return _PREFIX in str(path)


def _key(path: Path) -> str:
    return path.relative_to(_root()).as_posix()


def _version(path: Path) -> tuple[int, ...]:
    stat = path.stat()
    return stat.st_ino, stat.st_size, stat.st_mtime_ns
