"""Refuses a config that cannot work, before anything is downloaded or trained."""

import fnmatch
import math
from collections.abc import Callable
from typing import Any

from ml_collections import ConfigDict

from deper_jax.configs.gaze_options import CHOICES
from deper_jax.deper.inputs import SUBJECT
from deper_jax.deper.methods import METHODS
from deper_jax.errors import DeperError, unknown
from deper_jax.gaze import needs
from deper_jax.models.vlm.generation import MAX_TOKENS
from deper_jax.storage.fields import flatten, is_gaze

# The first pattern that fits a numeric field decides.
_RANGES: list[tuple[str, str, Callable[[Any], bool]]] = [
    ("seed", f"from 0 to {2**32 - 1}", lambda x: 0 <= x < 2**32),
    ("mesh.data", "-1 or a number of devices", lambda x: x == -1 or x > 0),
    ("*dropout data.drop data.offset", "at least 0 and under 1", lambda x: 0 <= x < 1),
    (
        "*.momentum *.threshold loss.smoothing loss.sampling",
        "at least 0 and under 1",
        lambda x: 0 <= x < 1,
    ),
    ("*.clip_value *.plateau", "0 or more", lambda x: x >= 0),
    ("evaluation.beams", "from 1 to 100", lambda x: 1 <= x <= 100),
    ("data.window", "over 0 and at most 1, a fraction of the image", lambda x: 0 < x <= 1),
    ("*.max_tokens", f"from 1 to {MAX_TOKENS}", lambda x: 1 <= x <= MAX_TOKENS),
    ("*rate *_gb *.warmup *.clip *.weight_decay loss.contrastive", "0 or more", lambda x: x >= 0),
    ("*", "over 0", lambda x: x > 0),
]


def check_config(config: ConfigDict) -> None:
    for field, value in flatten(config.to_dict()).items():
        if type(value) in (int, float):
            _check_range(field, value)
    (_check_gaze if is_gaze(config) else _check_deper)(config)


def _check_deper(config: ConfigDict) -> None:
    if config.method not in METHODS:
        raise unknown("method", config.method, METHODS)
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


def _check_gaze(config: ConfigDict) -> None:
    for field, choices in CHOICES.items():
        if config[field] not in choices:
            raise unknown(field, config[field], choices)
    if config.captioner != "none" and config.pointer != "gp":
        raise DeperError(
            f"pointer={config.pointer} only orders the regions of a true caption, so it cannot "
            "lead a captioner. Take pointer=gp, or captioner=none."
        )
    if config.captioner == "none" and config.scst:
        raise DeperError("scst needs a captioner.")
    if config.captioner == "aoa" and config.model.width % config.model.heads:
        raise DeperError("model.width must be a multiple of model.heads.")
    if not config.encoder.name and not config.data.features:
        raise DeperError("There are no features. Set encoder.name or data.features.")
    if not config.encoder.name and (
        config.captioner in needs.GRID_READERS or needs.fine_tuning(config)
    ):
        raise DeperError(
            "encoder.name is empty, but attention over a grid and encoder.fine_tune need a ResNet."
        )
    if config.stop_after and config.stop_after not in needs.stages(config):
        raise unknown("stage in stop_after:", config.stop_after, needs.stages(config))
    if not config.data.path:
        raise DeperError("No data is given. Pass --config.data.path=FOLDER, in COCO's layout.")


def _check_range(field: str, value: float) -> None:
    for patterns, wanted, allows in _RANGES:
        if any(fnmatch.fnmatchcase(field, pattern) for pattern in patterns.split()):
            if not (math.isfinite(value) and allows(value)):
                raise DeperError(f"{field} is {value}, and must be {wanted}.")
            return
