"""Studies and models in a bucket, copied into the cache."""

import json
import logging
import os
from pathlib import Path

import filelock

from deper_jax.data import bucket
from deper_jax.data.files import cache_dir, digest, write_json
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

_VERSION = ("size", "crc32c", "generation")


def resolved(path: str | os.PathLike[str]) -> str:
    """An address or an absolute path, to be kept in a config."""
    return os.fspath(path) if bucket.is_remote(path) else str(local_copy(path))


def local_copy(path: str | os.PathLike[str]) -> Path:
    """A file or folder to read, as an absolute path. From a bucket, what has changed is fetched."""
    if not bucket.is_remote(path):
        return Path(path).expanduser().absolute()
    key = bucket.key_of(path)
    found = {k: [str(v.get(name)) for name in _VERSION] for k, v in bucket.listing(key).items()}
    if not found:
        raise DeperError(f"There is nothing at {path}.")
    home = cache_dir("copies", digest(key)[:16])
    home.mkdir(parents=True, exist_ok=True)
    note = home / ".versions.json"
    with filelock.FileLock(home / ".lock"):
        noted = json.loads(note.read_bytes()) if note.exists() else {}
        fresh = {k: v for k, v in found.items() if noted.get(k) == v and (home / k).is_file()}
        for gone in noted.keys() - fresh.keys():
            (home / gone).unlink(missing_ok=True)
        # What is noted without a version is fetched again or removed, should this be cut off.
        write_json(note, dict.fromkeys(found) | fresh)
        if wanted := sorted(found.keys() - fresh.keys()):
            log.info("Copying %d file(s) from %s.", len(wanted), path)
            bucket.for_each(lambda name: bucket.download(name, home / name), wanted)
            write_json(note, found)
    return home / key
