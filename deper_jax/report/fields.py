"""How flattened configs and settings differ, and their values as short text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any


def differing(flats: Sequence[Mapping[str, Any]]) -> list[str]:
    """The names whose values are not the same in all. A missing value differs from any."""
    names = dict.fromkeys(name for flat in flats for name in flat)
    return [n for n in names if any(flat.get(n, ...) != flats[0].get(n, ...) for flat in flats)]


def as_text(value: Any) -> str:
    if isinstance(value, str) and value:
        return value
    return json.dumps(value, ensure_ascii=False, default=str)
