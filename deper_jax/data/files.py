"""Where cached files live, and how files are written and identified."""

import contextlib
import functools
import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from deper_jax.errors import DeperError

_SLOW_TO_HASH = 64 * 2**20


def cache_dir(*parts: str) -> Path:
    """A folder in the user's cache, or in `$DEPER_CACHE`. It is not created here.

    It is always local: a bucket in `$DEPER_CACHE` is for image features alone.
    """
    if (root := os.environ.get("DEPER_CACHE")) and "://" not in root:
        return Path(root).expanduser().absolute().joinpath(*parts)
    import platformdirs

    return platformdirs.user_cache_path("deper-jax").joinpath(*parts)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Writes the whole of `content`, or leaves what was at `path` untouched."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def check_format(path: Path, found: object, known: int) -> None:
    if found != known:
        raise DeperError(
            f"{path} has format {found}, and this release reads format {known}. Update deper-jax."
        )


def digest(*values: Any) -> str:
    """SHA-256 of values that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """SHA-256 of a file's bytes, read again only when the file has changed."""
    stat = path.stat()
    return _file_digest(str(path.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


@functools.lru_cache(maxsize=2**18)
def _file_digest(path: str, size: int, *times: int) -> str:
    note = cache_dir("digests", digest(path, size, times)) if size > _SLOW_TO_HASH else None
    if note and note.exists():
        return note.read_text()
    with Path(path).open("rb") as file:
        result = hashlib.file_digest(file, "sha256").hexdigest()
    if note:
        with contextlib.suppress(OSError):  # Without the note, the file is hashed again.
            write_atomically(note, result)
    return result
