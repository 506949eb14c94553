"""Finds a spaCy pipeline, and fetches it into the user's cache on first use."""

import asyncio
import errno
import logging
import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from filelock import FileLock

from deper_jax.data import files
from deper_jax.errors import DeperError

ENGLISH = "en_core_web_sm"

_CHANNEL = "conda-forge"
_SERIES = "3.8"  # A pipeline works with one minor version of spaCy.
_FETCH_SECONDS = 120
_CANNOT_WRITE = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.ENOTDIR, errno.EEXIST)
_OFFICIAL_NAME = re.compile(r"[a-z]{2,3}_[a-z]+_[a-z]+_[a-z]+")

log = logging.getLogger(__name__)


class LanguageDataError(DeperError):
    """The pipeline cannot be found, fetched or used."""


def load_pipeline(name: str) -> Any:
    """Loads the tagger and lemmatizer of an installed pipeline, a folder, or an official name."""
    import spacy

    if Path(name).is_dir() or spacy.util.is_package(name):
        pipeline = _load(name)
    else:
        pipeline = _load_cached(name)
    if not {"tagger", "morphologizer"} & set(pipeline.pipe_names):
        raise LanguageDataError(f"The spaCy pipeline {name} has no tagger, so it finds no nouns.")
    return pipeline


def _load(source: str | Path) -> Any:
    import spacy

    try:
        return spacy.load(source, exclude=["parser", "ner", "senter"])
    except Exception as error:  # Each of a pipeline's file formats fails in its own way.
        raise LanguageDataError(f"spaCy cannot load {source}: {error}") from error


def _load_cached(name: str) -> Any:
    folder = cached_pipeline(name)
    try:
        return _load(folder)
    except LanguageDataError as error:
        if isinstance(error.__cause__, ImportError | MemoryError):
            raise
    log.info("The cached spaCy pipeline %s is damaged.", name)
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        raise LanguageDataError(
            f"{folder} is damaged, and the cache cannot be written. Set DEPER_CACHE to another."
        )
    return _load(cached_pipeline(name))


def cached_pipeline(name: str) -> Path:
    """Returns the folder of an official pipeline, fetched if this is its first use."""
    if not _OFFICIAL_NAME.fullmatch(name):
        raise LanguageDataError(
            f"{name!r} is neither a folder nor the name of a spaCy pipeline, such as {ENGLISH}."
        )
    folder = files.cache_dir("spacy", _SERIES, name)
    if not folder.is_dir():
        try:
            _fetch(name, folder)
        except Exception as error:  # Rattler's errors have no common base.
            # They carry the system's reason only as text.
            if reason := next((r for r in map(os.strerror, _CANNOT_WRITE) if r in str(error)), ""):
                raise LanguageDataError(
                    f"The spaCy pipeline {name} cannot be kept in {folder.parent}: {reason}. "
                    "Make room there, or set DEPER_CACHE to a folder that can be written."
                ) from error
            cause = str(error).partition("\n")[0] or type(error).__name__
            raise LanguageDataError(
                f"The spaCy pipeline {name} could not be fetched from {_CHANNEL} ({cause}). "
                f"Install it with `python -m spacy download {name}`, or give its folder."
            ) from error
    return folder


def _fetch(name: str, folder: Path) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.is_dir():
            return
        log.info("Fetching the spaCy pipeline %s into %s", name, folder)
        # A thread of its own, since a notebook's thread already runs an event loop.
        with (
            tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
            ThreadPoolExecutor() as pool,
        ):
            download = asyncio.wait_for(_download(name, Path(scratch)), _FETCH_SECONDS)
            pool.submit(asyncio.run, download).result().rename(folder)


async def _download(name: str, scratch: Path) -> Path:
    from rattler import Client, Gateway
    from rattler.package_streaming import download_and_extract

    wanted = f"spacy-model-{name} {_SERIES}.*"
    found = await Gateway(scratch / "index").query(
        [_CHANNEL], ["noarch"], [wanted], recursive=False
    )
    records = [record for channel in found for record in channel]
    if not records:
        raise LookupError(f"it has no {wanted}")
    newest = max(records, key=lambda record: (record.version, record.build_number))
    await download_and_extract(Client(), newest.url, scratch / "package", newest.sha256)
    (config,) = scratch.glob(f"package/site-packages/{name}/*/config.cfg")
    return config.parent
