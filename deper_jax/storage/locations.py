"""Keeps the paths of the author's machine out of the files of a run that are shared.

Those files name a study or a model's folder by its last part alone. `paths.json`, which is not
shared, has the whole paths.
"""

import os
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from deper_jax.storage.fields import LOCATIONS, flatten, matches, nest

PATHS = "paths.json"


def without_paths(
    tree: Mapping[str, Any], patterns: tuple[str, ...] = LOCATIONS
) -> tuple[dict[str, Any], dict[str, str]]:
    """The tree as it may be shared, and the absolute paths that were taken out of it."""
    flat = flatten(tree)
    named = {field: _local(flat[field]) for field in flat if matches(field, patterns)}
    paths = {field: path for field, path in named.items() if path}
    return nest(flat | {field: PurePath(path).name for field, path in paths.items()}), paths


def with_paths(tree: Mapping[str, Any], paths: Mapping[str, str]) -> dict[str, Any]:
    """Undoes `without_paths`, but for fields that were edited, or whose folder has moved here."""
    flat = flatten(tree)
    for field, path in paths.items():
        name = PurePath(path).name
        if flat.get(field) == name and (Path(path).exists() or not Path(name).exists()):
            flat[field] = path
    return nest(flat)


def _local(value: Any) -> str | None:
    """The absolute path that a value names, if it is no hub name, address or other text."""
    if not isinstance(value, str) or not value:
        return None
    path = Path(value).expanduser()
    return os.path.normpath(path.absolute()) if path.is_absolute() or path.exists() else None
