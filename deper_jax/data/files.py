"""Where cached files live, and how files are written and identified."""

import contextlib
import errno
import functools
import hashlib
import json
import os
import uuid
from pathlib import Path
from typing import Any

from deper_jax.errors import DeperError

# The folders of the cache, and what each holds.
CACHES = {
    "features": "Frozen models' features of the pictures that were trained or evaluated on",
    "compilations": "Compiled programs",
    "traces": "Programs as they are before they are compiled",
    "weights": "Pretrained models' weights, converted for this machine's CPU",
    "settings": "Pretrained models' settings and tokenizers, as `transformers` reads them",
    "copies": "Pictures and models from buckets",
    "corpora": "Downloaded corpora",
    "spacy": "Downloaded spaCy pipelines",
    "images": "Which pictures of large studies decode, and their hashes",
    "indices": "Indices of bottom-up feature files",
    "digests": "Hashes of large files",
    "downloads": "Which models have been downloaded whole",
    "studies": "Studies' words and gaze, left by releases before 0.4",
    "boxes": "Boxes of studies' trials, left by releases before 0.4",
}
_SLOW_TO_HASH = 64 * 2**20
_REMEDIES: dict[int | None, str] = {
    errno.ENOSPC: "Make room on that disk, and run the same command again.",
    errno.EDQUOT: "Make room within your quota, and run the same command again.",
}


class WriteError(DeperError, OSError):
    """A file could not be written. A caller that can do without it suppresses OSError."""

    def __init__(self, path: object, cause: OSError) -> None:
        remedy = _REMEDIES.get(cause.errno, "Write to another place.")
        super().__init__(f"{path} could not be written: {cause.strerror or cause}. {remedy}")
        self.errno = cause.errno


def cache_root() -> Path:
    """The user's cache folder, or `$DEPER_CACHE`, unless that is a bucket for image features."""
    if (root := os.environ.get("DEPER_CACHE")) and "://" not in root:
        return Path(root).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("deper-jax")


def cache_dir(kind: str, *parts: str) -> Path:
    """A path in one of the cache's folders, which is made so that only its owner can enter it."""
    root = cache_root()
    with contextlib.suppress(OSError):  # A cache that is read-only can still be read.
        root.mkdir(0o700, parents=True, exist_ok=True)
        (root / kind).mkdir(0o700, exist_ok=True)
        # `$DEPER_CACHE` may name a folder that holds other things too, and that others use.
        only_ours = {path.name for path in root.iterdir()} <= CACHES.keys()
        for folder in (root / kind, root) if only_ours else (root / kind,):
            if (mode := folder.stat().st_mode) & 0o077:
                folder.chmod(mode & 0o700)
    return root.joinpath(kind, *parts)


def write_atomically(path: Path, content: bytes | str | list[Any]) -> None:
    """Writes all of `content`, which may be a list of buffers, or leaves `path` untouched."""
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            content = content.encode() if isinstance(content, str) else content
            file.writelines(content if isinstance(content, list) else [content])
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise WriteError(path, error) from error
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_json(path: Path, value: Any) -> None:
    write_atomically(path, as_json(value))


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def check_format(path: object, found: object, known: int) -> None:
    """Refuses a file of a format that is newer than the `known` one, or of none."""
    if found not in range(1, known + 1):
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
    with contextlib.suppress(OSError, ValueError):  # A note that was cut short is written again.
        if note and len(noted := note.read_text()) == 64:
            return noted
    with Path(path).open("rb") as file:
        result = hashlib.file_digest(file, "sha256").hexdigest()
    if note:
        with contextlib.suppress(OSError):  # Without the note, the file is hashed again.
            write_atomically(note, result)
    return result
