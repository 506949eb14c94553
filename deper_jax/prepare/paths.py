"""The paths that users give to `deper prepare`, which reads and writes on this machine only."""

import os
from collections.abc import Sequence
from pathlib import Path

from deper_jax.errors import DeperError

AnyPath = str | os.PathLike[str]


def local_path(path: AnyPath) -> Path:
    """Expands `~`, and refuses the address of a bucket or a web page."""
    if "://" in os.fspath(path):
        raise DeperError(f"{path} is not on this machine. Prepare a study here, and then copy it.")
    return Path(os.path.expanduser(path))  # noqa: PTH111  Path's own fails on Excel's ~$ files.


def local_paths(paths: AnyPath | Sequence[AnyPath]) -> list[Path]:
    """Takes one path or several, and returns each of them once."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not listed:
        raise DeperError("No file was given to read. Name at least one.")
    return list(dict.fromkeys(map(local_path, listed)))
