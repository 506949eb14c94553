"""Keeps a study with the models that it began with, so that all its participants meet the same."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from deper_jax.data.collection.folder import Collection
from deper_jax.data.collection.records import System, model_ids, read_record, write_record
from deper_jax.data.text.pipelines import ENGLISH
from deper_jax.errors import DeperError
from deper_jax.serve.study.systems import Systems, load_systems
from deper_jax.storage.starters import starter_folder

WHISPER = "openai/whisper-tiny"

_FILE = "systems.json"


class ModelOptions(Struct):
    """The options of `deper serve` that name a model. None stands for one that was not given."""

    model: str | None = None
    baseline: str | None = None
    whisper: str | None = None
    language: str | None = None


class _Remembered(Struct):
    systems: tuple[System, System]
    options: dict[str, str]


class StudyModels:
    """The models of one start of a study: those that were given, or else those that it last had."""

    def __init__(self, collection: Collection, given: ModelOptions) -> None:
        self._collection, self._path = collection, collection.folder / _FILE
        # A collection of 0.3.0 has no such file, and its comparisons alone name its systems.
        self._known = [comparison.systems for comparison in collection.comparisons()]
        self._options: dict[str, str] = {}
        if self._path.exists():
            earlier = read_record(self._path, _Remembered)
            self._known = [earlier.systems]
            self._options = {key: self._located(value) for key, value in earlier.options.items()}
        self._given = {k: v for k in given.__struct_fields__ if (v := getattr(given, k))}
        self._options |= self._given
        self.whisper = self._options.get("whisper", WHISPER)
        self.language = self._options.get("language", ENGLISH)

    def load_systems(self) -> Systems:
        """Loads the two systems, and refuses any but the study's own if it has comparisons."""
        model, baseline = self._options.get("model"), self._options.get("baseline")
        if model is None and self._known:  # The starter that it began with, if a newer one ships.
            model = str(starter_folder(self._known[-1][1].model_id))
        try:
            systems = load_systems(model, baseline)
        except DeperError as error:
            if recalled := sorted(
                {"model", "baseline"} & self._options.keys() - self._given.keys()
            ):
                flags = " and ".join(f"--{option}" for option in recalled)
                advice = f"That is where the study last had it. If it has moved, give {flags}."
                raise DeperError(f"{error} {advice}") from error
            raise
        is_other = model_ids(_pair(systems)) not in map(model_ids, self._known)
        if self._known and is_other and self._collection.plan.has_comparisons:
            raise self._refusal(_pair(systems))
        return systems

    def save(self, systems: Systems) -> None:
        """Records the systems and the options, for the next start."""
        options = {key: self._portable(value) for key, value in self._options.items()}
        write_record(self._path, _Remembered(_pair(systems), options))

    def _refusal(self, other: tuple[System, System]) -> DeperError:
        advice = "Give the runs that it began with as --model and --baseline"
        if self._path.exists() and self._given.keys() & {"model", "baseline"}:
            advice = "Leave out --model and --baseline"
        unused = not self._collection.comparisons()
        return DeperError(
            f"{self._collection.folder} compares {_named(self._known[-1])}, "
            f"and these are {_named(other)}. {advice}, or collect in a new folder."
            + (f" Nobody has compared yet, so you may also delete {self._path}." if unused else "")
        )

    def _portable(self, name: str) -> str:
        """Names a folder from the study's, so that the two can move and no home path is kept."""
        if not Path(name).exists():
            return name
        return f"./{os.path.relpath(Path(name).resolve(), self._collection.folder.resolve())}"

    def _located(self, name: str) -> str:
        is_folder = name.startswith("./")
        return str((self._collection.folder / name).resolve()) if is_folder else name


def _pair(systems: Systems) -> tuple[System, System]:
    return systems.baseline.system, systems.main.system


def _named(systems: Iterable[System]) -> str:
    return " and ".join(f"{system.name} [{system.model_id}]" for system in systems)
