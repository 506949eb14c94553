"""Refuses a config that cannot work, before anything is downloaded or trained."""

import fnmatch
import math
from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict

from deper_jax.errors import DeperError, unknown
from deper_jax.models.vlm.speaker import MAX_TOKENS
from deper_jax.runs.fields import flatten
from deper_jax.tasks.inputs import SUBJECT
from deper_jax.tasks.methods import METHODS

# The first pattern that fits a numeric field decides.
_RANGES: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("seed", f"from 0 to {2**32 - 1}", lambda x: 0 <= x < 2**32),
    ("mesh.data", "-1 or a number of devices", lambda x: x == -1 or x > 0),
    ("*dropout data.drop data.offset", "at least 0 and under 1", lambda x: 0 <= x < 1),
    ("data.window", "over 0 and at most 1, a fraction of the image", lambda x: 0 < x <= 1),
    ("*.max_tokens", f"from 1 to {MAX_TOKENS}", lambda x: 1 <= x <= MAX_TOKENS),
    ("*rate *_gb *.warmup *.clip *.weight_decay loss.contrastive", "0 or more", lambda x: x >= 0),
    ("*", "over 0", lambda x: x > 0),
]


def check_config(config: ConfigDict) -> None:
    if config.method not in METHODS:
        raise unknown("method", config.method, METHODS)
    for field, value in flatten(config.to_dict()).items():
        if type(value) in (int, float):
            _check_range(field, value)
    if config.model.width % math.lcm(4, config.model.heads):
        raise DeperError("model.width must be a multiple of 4 and of model.heads.")
    if config.prompt.user.count(SUBJECT) != 1:
        raise DeperError(f"prompt.user must hold {SUBJECT} once, where the subject token goes.")
    if not config.prompt.word.strip():
        raise DeperError("prompt.word is empty. The subject token starts as this word.")
    stages = [stage.name for stage in METHODS[config.method].stages]
    if config.stop_after and config.stop_after not in stages:
        raise unknown(f"stage of {config.method} in stop_after:", config.stop_after, stages)
    if not config.data.path:
        raise DeperError("No study is given. Pass --config.data.path=STUDY.")


def _check_range(field: str, value: float) -> None:
    for patterns, wanted, allows in _RANGES:
        if any(fnmatch.fnmatchcase(field, pattern) for pattern in patterns.split()):
            if not (math.isfinite(value) and allows(value)):
                raise DeperError(f"{field} is {value}, and must be {wanted}.")
            return
