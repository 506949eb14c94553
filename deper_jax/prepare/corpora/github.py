"""Fetches some files of one commit of a GitHub repository into the cache."""

import hashlib
import http.client
import logging
import re
import urllib.parse
import urllib.request
from pathlib import Path, PureWindowsPath

import msgspec
from tqdm.auto import tqdm

from deper_jax.data.files import cache_dir, write_atomically
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

LISTING_URL = "https://api.github.com/repos/{repository}/git/trees/{commit}?recursive=1"
FILE_URL = "https://raw.githubusercontent.com/{repository}/{commit}/{path}"

_TIMEOUT = 30
_MAX_LISTING = 16 * 2**20


class DownloadError(DeperError):
    """A file could not be fetched, or is not the commit's."""


class _TreeEntry(msgspec.Struct):
    path: str
    sha: str
    size: int = 0


class _Listing(msgspec.Struct):
    tree: list[_TreeEntry]
    truncated: bool = False


def download(repository: str, commit: str, wanted: re.Pattern[str]) -> Path:
    """Returns a folder with the files whose paths match, each checked against its Git hash.

    Only what is missing or damaged is fetched, so a complete folder needs no network.
    """
    folder = cache_dir("corpora", repository.rpartition("/")[2], commit[:12])
    entries = _listing(repository, commit, wanted, kept=folder / "listing.json")
    missing = [
        entry
        for entry in entries
        if not (file := folder / entry.path).is_file() or _git_hash(file.read_bytes()) != entry.sha
    ]
    if not missing:
        return folder
    log.info("Downloading %d files of github.com/%s into %s.", len(missing), repository, folder)
    total = sum(entry.size for entry in missing)
    with tqdm(desc="downloading", total=total, unit="B", unit_scale=True, delay=1) as progress:
        for entry in missing:
            path = urllib.parse.quote(entry.path)
            url = FILE_URL.format(repository=repository, commit=commit, path=path)
            if _git_hash(content := _get(url, entry.size)) != entry.sha:
                raise DownloadError(f"{url} arrived incomplete or changed.")
            write_atomically(folder / entry.path, content)
            progress.update(entry.size)
    return folder


def _listing(repository: str, commit: str, wanted: re.Pattern[str], kept: Path) -> list[_TreeEntry]:
    def entries(content: bytes) -> list[_TreeEntry]:
        try:
            listing = msgspec.json.decode(content, type=_Listing)
        except (UnicodeError, msgspec.DecodeError):
            return []
        found = [e for e in listing.tree if wanted.fullmatch(e.path) and _stays_inside(e.path)]
        return [] if listing.truncated else found

    if kept.is_file() and (found := entries(kept.read_bytes())):
        return found
    url = LISTING_URL.format(repository=repository, commit=commit)
    if not (found := entries(content := _get(url, _MAX_LISTING))):
        raise DownloadError(f"{url} did not list the corpus's files.")
    write_atomically(kept, content)
    return found


def _stays_inside(path: str) -> bool:
    return not PureWindowsPath(path).anchor and ".." not in PureWindowsPath(path).parts


def _get(url: str, limit: int) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT) as response:
            return response.read(limit + 1)
    except (OSError, http.client.HTTPException) as error:
        raise DownloadError(f"Cannot download {url}: {error}.") from error


def _git_hash(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()
