"""What the paper calls a config's model, and what must be said beside its scores."""

from collections.abc import Iterator, Mapping
from typing import Any

from deper_jax.report.results import RunLabel

_CAPTIONERS = {"nic": "NIC", "nic_att": "NIC+Att", "adaptive": "Ada-att", "aoa": "AoA"}
_GAZES = {"gp": "+GP", "gt_set": "+GT-Set", "gt_seq": "+GT-Seq", "all": "+All"}
_POINTERS = {"gp": "PtrNet-GP", "order": "PtrNet-order", "sinkhorn": "Sinkhorn network"}


def label(name: str, config: Mapping[str, Any]) -> RunLabel:
    """Adds the model, and any regions that it reads, to a run's `name`."""
    regions = f", {config.get('regions')} regions" * _reads_regions(config)
    return RunLabel(f"{name}, {model_name(config)}{regions}", list(upper_bounds(config)))


def model_name(config: Mapping[str, Any]) -> str:
    """What the gazing-pattern paper calls a config's model."""
    if (captioner := _CAPTIONERS.get(str(config["captioner"]))) is None:
        return _POINTERS.get(str(config.get("pointer")), "")
    return (
        captioner
        + _GAZES.get(str(config.get("gaze")), "")
        + " with SCST" * bool(config.get("scst"))
    )


def upper_bounds(config: Mapping[str, Any]) -> Iterator[str]:
    """What a gazing-pattern run was told that no one knows of a new photo."""
    captioner, gaze = config.get("captioner"), str(config.get("gaze"))
    if captioner != "none" and gaze.startswith("gt_"):
        yield "GT-Set and GT-Seq read a test caption, so their scores are upper bounds."
    if config.get("regions") == "labelled" and _reads_regions(config):
        yield (
            "Labelled regions are people's boxes and classes, which a plain NIC never sees, so "
            "scores with them are upper bounds."
        )


def _reads_regions(config: Mapping[str, Any]) -> bool:
    return config.get("gaze") != "none" or config.get("captioner") in ("aoa", "none")
