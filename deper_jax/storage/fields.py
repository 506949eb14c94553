"""Config fields by their dotted names, and which of them make a run the run that it is."""

import fnmatch
import functools
from collections.abc import Iterable, Mapping
from typing import Any

# Fields that name a file or folder, or may. What lies there is compared by its contents.
LOCATIONS = (
    *("start_from", "data.path", "data.entities", "data.features", "data.classes", "data.glove"),
    *("*.name", "evaluation.language"),
)
# Fields that say how long a stage is. A run that has begun may be given a longer schedule.
LENGTHS = ("stages.*.steps", "stages.*.epochs", "stages.*.min_steps", "stages.*.validate_every")
# Fields that change where and how a run works, or what follows training, but not what it learns.
_CIRCUMSTANCES = (
    *("name", "stop_after", "mesh.*", "logging.*", "cache.*", "evaluation.*", "refine.*"),
    *("describing.*", "prompt.few_shot_turns", *LOCATIONS),
)
_INPUTS = {
    "study": "the study's contents differ",
    "backbone": "the backbone's weights differ",
    "encoder": "the image encoder's weights differ",
    "detector": "the detector's weights differ",
    "features": "the region features differ",
    "glove": "the GloVe vectors differ",
    "start": "start_from gives other weights",
}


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


def nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Undoes `flatten`."""
    tree: dict[str, Any] = {}
    for field, value in flat.items():
        *path, name = field.split(".")
        functools.reduce(lambda branch, key: branch.setdefault(key, {}), path, tree)[name] = value
    return tree


def matches(field: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch.fnmatchcase(field, pattern) for pattern in patterns)


def lengths_of(config: Mapping[str, Any]) -> dict[str, Any]:
    return {field: value for field, value in flatten(config).items() if matches(field, LENGTHS)}


def differences(
    stored: Mapping[str, Any], wanted: Mapping[str, Any], free: tuple[str, ...] = ()
) -> list[str]:
    """What keeps the run of the config `stored` from going on under `wanted`, in words.

    Both configs are as JSON holds them. `free` are patterns of further fields that may differ.
    """
    before, found = flatten(stored), []
    if (old := before["experiment"]) != (new := wanted.get("experiment", old)):
        return [f"it is of the experiment {old!r}, and this config is of {new!r}"]
    # A field that is named after a stage can switch it off, and its settings then mean nothing.
    free += tuple(f"stages.{name}.*" for name, value in wanted.items() if value is False)
    for field, new in flatten(wanted).items():
        old = before.get(field, new)
        if old != new and not matches(field, _CIRCUMSTANCES + free):
            found.append(f"{field} is {old!r} in the run and {new!r} here")
    return found


def changed_inputs(stored: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    """The same for the digests of a run's inputs, such as its study and its frozen models."""
    changed = (name for name, value in found.items() if stored.get(name) != value)
    return [_INPUTS.get(name, f"the {name} differs") for name in changed]
