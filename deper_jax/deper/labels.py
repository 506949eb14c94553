"""What a table calls a run of DEPER or of one of its baselines."""

from collections.abc import Mapping
from typing import Any

from deper_jax.report.fields import as_text
from deper_jax.report.results import RunLabel


def label(name: str, config: Mapping[str, Any]) -> RunLabel:
    """Adds the method to a baseline's `name`, which it shares with DEPER's run of that config."""
    method = as_text(config.get("method") or "deper")
    return RunLabel(name if method == "deper" or method in name else f"{name}, {method}")
