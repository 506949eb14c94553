"""What an evaluated run's folder says: its config and its scores."""

import dataclasses
import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from deper_jax.data import bucket
from deper_jax.errors import DeperError
from deper_jax.report import fields, glossary
from deper_jax.storage.config_file import parse_config
from deper_jax.storage.fields import flatten
from deper_jax.storage.folder import Folder
from deper_jax.storage.migrations import current_config

# These change where and how fast a run goes, but not what it measures.
_CIRCUMSTANCES = ("seed", "data.path", "start_from", "mesh", "logging", "cache")


class RunLabel(NamedTuple):
    """A run's `name` in a table, and the `notes` that must stand beside its scores."""

    name: str
    notes: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class RunResult:
    """One evaluated run.

    Attributes:
        recipe: The config by dotted name, less the seed and what cannot change a score.
        settings: How the run was scored, and on what, by dotted name.
        groups: The scores of each group that has test trials.
    """

    folder: Path
    name: str
    notes: Sequence[str]
    seed: Any
    recipe: dict[str, Any]
    settings: dict[str, Any]
    groups: dict[str, dict[str, float | None]]

    @classmethod
    def load(
        cls, run: str | os.PathLike[str], label: Callable[[str, Mapping[str, Any]], RunLabel]
    ) -> Self:
        """Reads a run's results. `label` makes its label from its config's name and its config."""
        folder = Folder.open(run).path if bucket.is_remote(run) else Path(run).expanduser()
        _require_evaluated(folder)
        stored, path = folder / "config.json", folder / "metrics.json"
        config = current_config(parse_config(stored.read_bytes(), stored))
        metrics = _read_object(path)
        groups = glossary.groups_of(metrics)
        parts = [metrics.get("settings"), *groups.values()]
        if not groups or not all(isinstance(part, dict) for part in parts):
            raise _damaged(path, "it must hold `settings` and an object for each group")
        settings = metrics["settings"]
        # A run that is being trained further has a longer config than its scores are of.
        flat = flatten(config) | settings.get("weights", {}).get("lengths", {})
        return cls(
            folder,
            *label(fields.as_text(config.get("name") or folder.resolve().name), config),
            seed=config.get("seed"),
            recipe={
                name: value
                for name, value in flat.items()
                if not any(f"{name}.".startswith(f"{other}.") for other in _CIRCUMSTANCES)
            },
            settings=flatten(settings),
            groups={
                name: _scores(path, name, group)
                for name, group in sorted(groups.items())
                if not glossary.is_empty(group)
            },
        )


def _require_evaluated(folder: Path) -> None:
    if not folder.exists():
        raise DeperError(f"{folder} does not exist. Give the --workdir of `deper train`.")
    if not folder.is_dir():
        raise DeperError(f"{folder} is a file. Give the run's folder, which holds metrics.json.")
    if not (folder / "config.json").exists():
        inside = any(folder.glob("*/metrics.json"))
        remedy = (
            f"It holds runs: give {folder / '*'}."
            if inside
            else "Give the --workdir of `deper train`, or the --out of `deper evaluate`."
        )
        raise DeperError(f"{folder} is not a run, since it has no config.json. {remedy}")
    if not (folder / "metrics.json").exists():
        raise DeperError(
            f"{folder} has not been evaluated, since it has no metrics.json. Let its training "
            f"finish, or run `deper evaluate {folder}`."
        )


def _read_object(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise _damaged(path, f"it is not JSON ({error})") from None
    if not isinstance(content, dict):
        raise _damaged(path, "it must hold one JSON object")
    return content


def _scores(path: Path, name: str, group: dict[str, Any]) -> dict[str, float | None]:
    scores = glossary.scores_of(group)
    for key, value in scores.items():
        if value is not None and (type(value) not in (int, float) or not math.isfinite(value)):
            raise _damaged(path, f"{name}.{key} is {json.dumps(value)}, not a number or null")
    return scores


def _damaged(path: Path, problem: str) -> DeperError:
    return DeperError(f"{path} cannot be used: {problem}. Restore it, or evaluate the run again.")
