"""Nested configs and settings, as dotted names and short text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any


def flatten(tree: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """{"a": {"b": 1}, "c": [{"d": 2}]} becomes {"a.b": 1, "c.0.d": 2}."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        if isinstance(value, list | tuple) and any(isinstance(each, Mapping) for each in value):
            value = dict(enumerate(value))
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def differing(flats: Sequence[Mapping[str, Any]]) -> list[str]:
    """The names whose values are not the same in all. A missing value differs from any."""
    names = dict.fromkeys(name for flat in flats for name in flat)
    return [n for n in names if any(flat.get(n, ...) != flats[0].get(n, ...) for flat in flats)]


def as_text(value: Any) -> str:
    if isinstance(value, str) and value:
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
