"""Objects in Cloud Storage, through fsspec. Each is written whole or not at all.

A key is an address without its gs://.
"""

import concurrent.futures
import contextlib
import errno
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from deper_jax.data.files import WriteError
from deper_jax.errors import DeperError

SCHEME = "gs://"
_AT_ONCE = 16
# Google's libraries look for a cloud metadata server unless this is "true". The second variable
# records that the value is ours and not the user's, for this process and for its children.
_NO_CHECK, _OURS = "NO_GCE_CHECK", "DEPER_SET_NO_GCE_CHECK"


def stay_local() -> None:
    """Keeps Google's libraries from looking for a metadata server, until a bucket is used."""
    if _NO_CHECK not in os.environ:
        os.environ.update({_NO_CHECK: "true", _OURS: "true"})


def is_remote(path: str | os.PathLike[str]) -> bool:
    text = os.fspath(path)
    if "://" in text and not text.startswith(SCHEME):
        raise DeperError(f"{path} is not a local folder or a gs:// one. Mount it, or copy it here.")
    return text.startswith(SCHEME)


def key_of(address: str | os.PathLike[str]) -> str:
    key = os.fspath(address).removeprefix(SCHEME).rstrip("/")
    if {"", ".", ".."} & set(key.split("/")):
        raise DeperError(f"{SCHEME}{key} has a part that is empty or only dots. Rename it.")
    return key


def listing(key: str, depth: int | None = None) -> dict[str, dict[str, Any]]:
    """What is known of each object at or under `key`."""
    with _storage(key) as storage:
        found = storage.find(key, maxdepth=depth, detail=True)
        storage.invalidate_cache()  # Others write here too.
    # A name that ends in a slash only marks a folder.
    files = {k: v for k, v in found.items() if v["type"] == "file" and not k.endswith("/")}
    return {key_of(name): details for name, details in files.items()}


def read(key: str) -> bytes | None:
    with _storage(key) as storage, contextlib.suppress(FileNotFoundError):
        return storage.cat_file(key)
    return None


def download(key: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with _storage(key) as storage:
        storage.get_file(key, str(path))


def write(key: str, content: bytes) -> None:
    with _storage(key) as storage:
        storage.pipe_file(key, content)


def delete(key: str) -> None:
    with _storage(key) as storage, contextlib.suppress(FileNotFoundError):
        storage.rm_file(key)


def for_each(action: Callable[[Any], None], items: Iterable[Any]) -> None:
    """Several at once, since most of a request's time is waiting."""
    with concurrent.futures.ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(action, items))


def _allow_credentials() -> None:
    """Undoes `stay_local`, since a cloud machine's credentials come from its metadata server."""
    if os.environ.pop(_OURS, None) or _NO_CHECK not in os.environ:
        os.environ[_NO_CHECK] = "false"
        if metadata := sys.modules.get("google.auth.compute_engine._metadata"):
            vars(metadata)["_NO_GCE_CHECK"] = False  # It read the variable when it was imported.


@contextlib.contextmanager
def _storage(key: str) -> Iterator[Any]:
    _allow_credentials()
    try:
        import fsspec

        yield fsspec.filesystem("gs")
    except ImportError as error:
        raise DeperError(f"{SCHEME}{key} needs the gcs extra: pip install gcsfs") from error
    except Exception as error:  # The client passes on whatever its own libraries raise.
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise WriteError(f"The copy of {SCHEME}{key}", error) from error
        raise DeperError(
            f"Cloud Storage failed at {SCHEME}{key} ({type(error).__name__}: {error}). Check the "
            "bucket's name, and that this machine may read and write it."
        ) from error
