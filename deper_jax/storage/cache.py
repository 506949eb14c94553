"""Shows, bounds and clears the user's cache. Whatever is removed is computed or fetched again."""

import contextlib
import re
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from deper_jax.data.files import CACHES, cache_root

# Features and compiled programs have budgets of their own, and downloads are few and fixed.
_TRIMMED = ("copies", "images", "indices", "digests", "downloads", "settings", "weights", "traces")
_BUDGET = 10**10
_IN_USE = 7 * 24 * 3600
# `$DEPER_CACHE` may hold the user's own `images` or `studies`, so only names like ours are touched.
_OUR_NAME = re.compile(r"[0-9a-f]{16}|\.partial$|\.lockfile$")
_OUR_PLACE = {
    "boxes": "[0-9a-f][0-9a-f]",
    "corpora": "*/" + "[0-9a-f]" * 12,
    "spacy": "[0-9].[0-9]",
}


class CachePart(NamedTuple):
    """One folder of the cache, with the `size` of its files in bytes."""

    folder: Path
    holds: str
    size: int


def cache(clear: bool = False) -> list[CachePart]:
    """The parts of the cache that hold anything. With `clear` they are removed, and then listed.

    Pretrained models are in the Hugging Face cache, which is left alone.
    """
    parts = []
    for kind, holds in CACHES.items():
        if entries := _entries(kind):
            parts.append(CachePart(cache_root() / kind, holds, sum(map(_size, entries))))
        for entry in entries if clear else ():
            _remove(entry)
    return parts


def trim_cache() -> None:
    """Removes the oldest copies and notes while they pass the budget, but none of the last week."""
    with contextlib.suppress(OSError):  # Another process is at it, or the cache is read-only.
        entries = {entry: _size(entry) for kind in _TRIMMED for entry in _entries(kind)}
        used = sum(entries.values())
        for entry in sorted(entries, key=lambda entry: entry.stat().st_mtime):
            if used <= _BUDGET or entry.stat().st_mtime > time.time() - _IN_USE:
                return
            _remove(entry)
            used -= entries[entry]


def _entries(kind: str) -> list[Path]:
    folder = cache_root() / kind
    if kind in _OUR_PLACE:
        return list(folder.glob(_OUR_PLACE[kind]))
    return [entry for entry in folder.glob("*") if _OUR_NAME.search(entry.name)]


def _size(entry: Path) -> int:
    return sum(path.stat().st_size for path in [entry, *entry.glob("**/*")] if path.is_file())


def _remove(entry: Path) -> None:
    if entry.is_dir() and not entry.is_symlink():
        shutil.rmtree(entry)
    entry.unlink(missing_ok=True)
