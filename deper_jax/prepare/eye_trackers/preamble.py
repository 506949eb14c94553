"""The `Name: value` lines above the header in Tobii Studio's and BeGaze's files."""

import re
from collections.abc import Sequence

from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.export import Export


def note_preamble(export: Export, cells: Sequence[str]) -> tuple[str, str]:
    """Notes the subject or screen that a line gives, and returns its lower-case name and value."""
    name, _, value = " ".join(cells).partition(":")
    name, value = name.strip("# \ufeff").lower(), value.strip()
    if name in ("subject", "participant"):
        export.subject = value
    elif name in ("screen resolution", "calibration area"):
        if size := re.fullmatch(r"([1-9]\d*)\D+([1-9]\d*)", value):
            export.screen = int(size[1]), int(size[2])
    elif name == "coordinate unit" and not value.lower().startswith("pixel"):
        raise DeperError(f"{export.path}: its coordinates are in {value!r}. Export them in pixels.")
    return name, value
