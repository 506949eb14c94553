"""The values that a config's numeric fields may take."""

import fnmatch
import math
from collections.abc import Callable
from typing import Any

from deper_jax.errors import DeperError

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
    ("*.clip_value *.plateau *.min_steps", "0 or more", lambda x: x >= 0),
    ("*.own_trial", "from 0 to 1", lambda x: 0 <= x <= 1),
    ("evaluation.samples data.max_fixations", "from 1 to 512", lambda x: 1 <= x <= 512),
    ("describing.candidates", "from 1 to 16", lambda x: 1 <= x <= 16),
    ("evaluation.beams", "from 1 to 100", lambda x: 1 <= x <= 100),
    ("data.window", "over 0 and at most 1, a fraction of the image", lambda x: 0 < x <= 1),
    ("*.max_tokens", "from 1 to 2048", lambda x: 1 <= x <= 2048),
    ("*rate *_gb *.warmup *.clip *.weight_decay loss.contrastive", "0 or more", lambda x: x >= 0),
    ("*", "over 0", lambda x: x > 0),
]


def check_range(field: str, value: float) -> None:
    for patterns, wanted, allows in _RANGES:
        if any(fnmatch.fnmatchcase(field, pattern) for pattern in patterns.split()):
            if not (math.isfinite(value) and allows(value)):
                raise DeperError(f"{field} is {value}, and must be {wanted}.")
            return
