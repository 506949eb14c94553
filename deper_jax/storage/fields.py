"""Which config fields and which inputs make a run the run that it is."""

import fnmatch
import functools
from collections.abc import Mapping
from typing import Any

# These change where and how a run works, or what follows training, but not what it learns.
# The study and the pretrained models are compared by their contents instead.
_FREE = (
    *("name", "stop_after", "start_from", "data.path", "backbone.name", "encoder.name"),
    *("data.entities", "data.features", "data.classes", "data.glove", "detector.name"),
    *("mesh.*", "logging.*", "cache.*", "evaluation.*", "refine.*"),
)
LENGTHS = ("stages.*.steps", "stages.*.epochs")
_INPUTS = {
    "study": "the study's contents differ",
    "backbone": "the backbone's weights differ",
    "encoder": "the image encoder's weights differ",
    "detector": "the detector's weights differ",
    "features": "the region features differ",
    "glove": "the GloVe vectors differ",
    "split": "the split differs",
    "start": "start_from gives other weights",
}


def is_gaze(config: Any) -> bool:
    """Whether a config is of the gazing-pattern paper, whose fields are not DEPER's."""
    return "captioner" in config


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


def differences(
    stored: Mapping[str, Any], wanted: Mapping[str, Any], free: tuple[str, ...] = ()
) -> list[str]:
    """What keeps the run of config `stored` from going on under `wanted`. Both are JSON.

    `free` are patterns of further fields that may differ.
    """
    before, found = flatten(stored), []
    for field, new in flatten(wanted).items():
        old = before.get(field, new)
        if old != new and not _among(field, _FREE + free):
            found.append(f"{field} is {old!r} in the run and {new!r} here")
    return found


def changed_inputs(stored: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    """The same for the digests of a run's inputs."""
    return [_INPUTS[name] for name, value in found.items() if stored.get(name) != value]


def _among(field: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatchcase(field, pattern) for pattern in patterns)
