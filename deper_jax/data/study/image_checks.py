"""Decodes and hashes a study's images. For a large study, each is done once and remembered."""

import contextlib
import hashlib
import itertools
import os
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm.auto import tqdm

from deper_jax.data.files import cache_dir, digest, file_digest
from deper_jax.data.images import MAX_PIXELS, ImageError, open_image, verify_image

_REMEMBERED_FROM = 1000
_THREADS = 4
_BATCH = 1024
_SOUND = "sound"


def damaged_images(files: Mapping[str, Path]) -> dict[str, str]:
    """Says what is wrong with each file that does not decode."""
    problems = {}

    def verdict(name: str) -> str:
        try:
            verify_image(files[name])
        except ImageError as error:
            problems[name] = error.problem
            return ""
        return _SOUND

    _for_each(files, verdict, "checking images", MAX_PIXELS)
    return problems


def image_digests(files: Mapping[str, Path]) -> dict[str, str]:
    """Returns the SHA-256 of each file's bytes."""
    return _for_each(files, lambda name: file_digest(files[name]), "hashing images")


def pixel_digests(files: Mapping[str, Path]) -> dict[str, str]:
    """Returns the SHA-256 of each picture's pixels, which is the same in any lossless format."""

    def pixels(name: str) -> str:
        image = open_image(files[name])
        return hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest()

    return _for_each(files, pixels, "comparing images")


def _for_each(
    files: Mapping[str, Path], examine: Callable[[str], str], label: str, *settings: object
) -> dict[str, str]:
    """Examines each file on several threads, and returns the results, which are single words.

    An empty result is never remembered.
    """
    large = len(files) >= _REMEMBERED_FROM
    cache = _ResultCache(digest(label, settings, _common_folder(files))) if large else None
    stamps = {name: _stamp(path) for name, path in files.items()} if cache else {}
    known = cache.read() if cache else {}
    results = {name: known[stamp] for name, stamp in stamps.items() if stamp in known}

    def examine_all(names: list[str]) -> list[str]:
        return list(map(examine, names))

    pending = (name for name in files if name not in results)
    progress = tqdm(desc=label, total=len(files) - len(results), unit="image", delay=2, leave=False)
    with progress, ThreadPoolExecutor(_THREADS) as pool:
        while batch := list(itertools.islice(pending, _BATCH)):
            shares = [batch[i::_THREADS] for i in range(_THREADS)]
            for names, found in zip(shares, pool.map(examine_all, shares), strict=True):
                results.update(zip(names, found, strict=True))
            if cache:
                cache.add({stamps[name]: results[name] for name in batch})
            progress.update(len(batch))
    return results


def _common_folder(files: Mapping[str, Path]) -> str:
    folders = {str(path).rpartition(os.sep)[0] for path in files.values()}
    return os.path.commonpath([Path(folder).absolute() for folder in folders])


def _stamp(path: Path) -> str:
    """Returns a digest that changes whenever the file does, or "" if it cannot be reached."""
    try:
        stat = path.stat()
    except OSError:
        return ""
    facts = (str(path), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def _checksum(stamp: str, result: str) -> str:
    return f"{zlib.crc32((stamp + result).encode()):08x}"


class _ResultCache:
    """A cache file of each image's result, in lines of `stamp result checksum`.

    The work for a lost line is done again.
    """

    def __init__(self, key: str) -> None:
        self._path = cache_dir("images", f"{key[:32]}.txt")

    def read(self) -> dict[str, str]:
        try:
            with self._path.open(encoding="ascii", errors="replace") as file:
                lines = (words for words in map(str.split, file) if len(words) == 3)
                return {a: b for a, b, checksum in lines if checksum == _checksum(a, b)}
        except OSError:
            return {}

    def add(self, results: Mapping[str, str]) -> None:
        lines = [f"{a} {b} {_checksum(a, b)}" for a, b in results.items() if a and b]
        if lines:
            with contextlib.suppress(OSError):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                with self._path.open("a", encoding="ascii") as file:
                    file.write("\n" + "\n".join(lines))  # The line before may have been cut off.
