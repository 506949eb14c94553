"""Brings what earlier releases stored up to date. It is done in memory, when a run is opened.

A change to a run's format raises FORMAT and adds its step here. The values below are what those
releases did, and never follow today's defaults.
"""

from collections.abc import Callable, Mapping
from typing import Any

from deper_jax.storage.fields import flatten, lengths_of, nest

FORMAT = 2

# These fields were added over the releases, and a run that lacks one behaved like this.
_MESH = {"mesh.fsdp": 1, "mesh.tensor": 1, "mesh.remat": "auto"}
_LOGGING = {"logging.wandb": ""}
_DEPER = {
    "data.manner_only": False,
    "describing.candidates": 1,
    "describing.graphics": False,
    "describing.wording": False,
    "evaluation.end_loops": False,
    "habits.enabled": False,
    "prompt.few_shot_turns": False,
    "stages.adapter.encoder_trials": 1,
    "steering.enabled": False,
    "steering.dropout": 0.3,
    "steering.rate": 5e-5,
    "steering.shared_rate": 2e-4,
}
_GAZE: dict[str, Any] = {
    "model.exposure": False,
    "stages.scst.baseline": "greedy",
    "stages.scst.dropout": True,
    "stages.scst.temperature": 1.0,
}
_ADDED = {"deper": _MESH | _LOGGING | _DEPER, "gaze": _MESH | _LOGGING | _GAZE}


def current_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 did not name its experiment, and had no least number of steps."""
    if "experiment" in config:
        return nest(_ADDED.get(str(config["experiment"]), {}) | flatten(config))
    name = "gaze" if "captioner" in config else "deper"
    stages = config["stages"] if isinstance(config.get("stages"), Mapping) else ()
    floors = {f"stages.{stage}.min_steps": 0 for stage in stages}
    return nest({"experiment": name} | _ADDED[name] | floors | flatten(config))


def current_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """The contents of run.json. Format 1 listed excluded rows there, with their whole paths."""
    kept = {key: value for key, value in record.items() if key not in ("format", "excluded")}
    return kept | {"config": current_config(record["config"])}


def current_model_note(
    note: Mapping[str, Any], config: Mapping[str, Any], finished_at: Callable[[str], int]
) -> dict[str, Any]:
    """Format 1 did not keep a model's steps with it. They are those at which its stages ended."""
    if "steps" in note:
        return dict(note)
    steps = {stage: count for stage in config["stages"] if (count := finished_at(stage))}
    lengths = lengths_of(config)
    for stage, count in steps.items():
        if lengths[field := f"stages.{stage}.steps"] is not None:
            lengths[field] = count
    return {**note, "steps": steps, "lengths": lengths}
