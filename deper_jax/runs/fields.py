"""Which config fields make a run the run that it is."""

import fnmatch
from collections.abc import Mapping
from typing import Any

# These change where and how a run works, or what follows training, but not what it learns.
# The study and the pretrained models are compared by their contents instead.
_FREE = (
    *("name", "stop_after", "start_from", "data.path", "backbone.name", "encoder.name"),
    *("mesh.*", "logging.*", "cache.*", "evaluation.*", "refine.*"),
)
_MAY_GROW = ("stages.*.steps", "stages.*.epochs")


def flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}} becomes {"a.b": 1}."""
    flat = {}
    for key, value in tree.items():
        nested = isinstance(value, Mapping)
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def differences(stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """What keeps the run of config `stored` from going on under `wanted`. Both are JSON."""
    before, found = flatten(stored), []
    for field, new in flatten(wanted).items():
        old = before.get(field, new)
        grown = _among(field, _MAY_GROW) and (old is None or (new is not None and new > old))
        if old != new and not grown and not _among(field, _FREE):
            found.append(f"{field} is {old!r} there and {new!r} here")
    return found


def _among(field: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(field, pattern) for pattern in patterns)
