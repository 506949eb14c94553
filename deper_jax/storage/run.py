"""A run's folder: what it was trained on and with, and what came of it."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import filelock
import numpy as np

from deper_jax.data import bucket
from deper_jax.data.files import check_format, digest, write_json
from deper_jax.data.study.study import Study
from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError
from deper_jax.models.hub import Pretrained
from deper_jax.storage import hosts, mirror
from deper_jax.storage.fields import differences, flatten, is_gaze, nest
from deper_jax.storage.splits import SavedSplit
from deper_jax.storage.stages import StageFolder
from deper_jax.storage.tensors import FORMAT, read_tensors, write_tensors
from deper_jax.storage.weights import Weights

_AVERAGE = "average_persona"
_OURS = ("config.json", "model.safetensors", "metrics.json", "log.jsonl", "stages")


class Trained(NamedTuple):
    """`model_id` is stored, so that no later release can change it and disown personas."""

    weights: Weights
    average_persona: np.ndarray | None
    model_id: str


@dataclasses.dataclass(frozen=True)
class Run:
    """`record` holds `cuts`, the `models`' sources, `digests` of all inputs, and DEPER's
    `subjects` or a captioner's `words` and `labels`.

    run.json also keeps the config as it was trained, since people may edit config.json.
    Every host has a Run, but only one touches the folder.
    """

    folder: Path
    config: Mapping[str, Any]
    record: Mapping[str, Any]

    @classmethod
    @mirror.by_address()
    def open(cls, path: str | os.PathLike[str]) -> Self:
        folder = local_folder(path)
        if not _exists(folder / "run.json"):
            raise DeperError(f"{path} is not a run. Give the --workdir of a `deper train`.")
        run, edited = cls._as_trained(folder), _read_json(folder / "config.json")
        if differing := differences(run.config, edited):
            raise DeperError(
                f"{folder / 'config.json'} is not what the run was trained with: "
                f"{'; '.join(differing)}. Undo the edit; run.json has the original."
            )
        kept = flatten(run.config) | flatten(edited)
        return dataclasses.replace(run, config=nest(kept))

    @classmethod
    def earlier(cls, folder: Path) -> Self | None:
        """The run in `folder`, if it has saved any weights. Other people's files are refused."""
        if not _exists(folder / "run.json"):
            if taken := [name for name in _OURS if _exists(folder / name)]:
                raise DeperError(f"{folder} is no run, but holds {taken[0]}. Take another workdir.")
            return None
        run = cls._as_trained(folder)
        return run if _has_weights(folder) else None

    @classmethod
    def _as_trained(cls, folder: Path) -> Self:
        record = _read_json(folder / "run.json")
        check_format(folder / "run.json", record.get("format"), FORMAT)
        own = {"words", "labels"} if is_gaze(record.get("config", ())) else {"subjects"}
        if missing := {"config", "models", "digests", *own} - record.keys():
            raise DeperError(f"{folder / 'run.json'} is damaged: it lacks {min(missing)}.")
        return cls(folder, record.pop("config"), record)

    def refuse(self, differing: Sequence[str]) -> None:
        if differing:
            raise DeperError(
                f"{self.folder} holds another run: {'; '.join(differing)}. "
                "Take another workdir, or go back to that run's config and data."
            )

    @hosts.once
    def save(self, split: SavedSplit | None = None) -> None:
        write_json(
            self.folder / "run.json", {"format": FORMAT, **self.record, "config": self.config}
        )
        mirror.push()  # Any other file without this one would pass for a stranger's.
        if split:
            write_json(self.folder / "split.json", split.subjects)
        write_json(self.folder / "config.json", self.config)
        mirror.push()

    def split(self) -> SavedSplit:
        """Empty where the file was left out, as it may be from a run that is shared."""
        path = self.folder / "split.json"
        return SavedSplit(_read_json(path) if _exists(path) else {})

    def split_of(self, study: Study) -> list[Trial]:
        """The trials of the run's own study, split as they were in training."""
        if study.digest != self.record["digests"]["study"]:
            raise DeperError(
                f"{study.path} is not the study that {self.folder} was trained on, or has changed. "
                "Restore it, or train in another workdir."
            )
        saved = SavedSplit(_read_json(self.folder / "split.json"))
        trials = [dataclasses.replace(trial, split=saved.of_trial(trial)) for trial in study.trials]
        if digest([trial.split for trial in trials]) != self.record["digests"]["split"]:
            raise DeperError(f"{self.folder / 'split.json'} has been changed. Restore it.")
        return trials

    def find_model(self, part: str, name: str) -> str:
        """Where the run's `backbone` or `encoder` is, which a config calls `name`."""
        faults, source, candidates = [], self.record["models"][part], [name]
        if source.startswith(f"{name}@"):  # The hub's model may have moved on since.
            candidates.insert(0, source)
        elif name == self.config[part]["name"]:  # A relative path may have been meant elsewhere.
            candidates.append(source)
        for candidate in dict.fromkeys(candidates):
            try:
                pretrained = Pretrained.find(candidate)
                if pretrained.fingerprint == self.record["digests"][part]:
                    return pretrained.source
                faults.append(f"{candidate} has other weights.")
            except DeperError as error:
                faults.append(str(error))
        raise DeperError(
            f"The {part} that {self.folder} was trained with is not found. {' '.join(faults)} "
            f"If it has moved, set {part}.name in the run's config.json."
        )

    @hosts.once
    def save_trained(self, trained: Trained) -> None:
        arrays = dict(trained.weights)
        if trained.average_persona is not None:
            arrays[_AVERAGE] = trained.average_persona
        write_tensors(self.folder / "model.safetensors", "model", arrays, id=trained.model_id)
        mirror.push()

    def trained(self) -> Trained:
        path = self.folder / "model.safetensors"
        if not _exists(path):
            raise DeperError(f"{self.folder} has not finished training. Run `deper train` again.")
        weights, note = hosts.once(read_tensors)(path, "model")
        average = weights.pop(_AVERAGE, None)
        halves = {n: w.astype(np.float32) for n, w in weights.items() if w.dtype == np.float16}
        return Trained(weights | halves, average, note["id"])

    def results_folder(self, marks: Sequence[str], out: str | os.PathLike[str] | None) -> Path:
        """`out`, or else a folder named by `marks`, which say how an evaluation is unusual."""
        default = self.folder / "evaluations" / "-".join(marks) if marks else self.folder
        folder = default if out is None else local_folder(out)
        self._make_ready(folder)
        return folder

    @hosts.once
    def _make_ready(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        ours = (folder / "metrics.json").exists() and not (folder / "run.json").exists()
        if (folder / "config.json").exists() and not ours and not folder.samefile(self.folder):
            raise DeperError(
                f"{folder} holds a config.json that would be lost. Take another --out."
            )

    @hosts.once
    def save_metrics(self, folder: Path, metrics: Mapping[str, Any]) -> None:
        write_json(folder / "metrics.json", metrics)
        if not folder.samefile(self.folder):
            write_json(folder / "config.json", self.config)
        mirror.push()


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps other jobs out of `folder`, for no longer than this one lives."""

    @hosts.once
    def take() -> bool:
        folder.mkdir(parents=True, exist_ok=True)
        if bucket.is_remote(mirror.address(folder)):
            return stack.enter_context(mirror.held(folder))
        with contextlib.suppress(filelock.Timeout):
            return bool(stack.enter_context(filelock.FileLock(folder / ".lock", timeout=0)))
        return False

    with contextlib.ExitStack() as stack:
        if not take():
            raise DeperError(
                f"Another process is training in {folder}. Wait for it, or take another workdir."
            )
        yield


def local_folder(path: str | os.PathLike[str]) -> Path:
    """Where a run's or an evaluation's files are on this machine."""
    folder = mirror.working_copy(path)
    hosts.once(mirror.pull)(folder)
    return folder


@hosts.once
def _exists(path: Path) -> bool:
    return path.exists()


@hosts.once
def _has_weights(folder: Path) -> bool:
    stages = map(StageFolder, folder.glob("stages/*"))
    return (folder / "model.safetensors").exists() or any(stage.steps_taken for stage in stages)


@hosts.once
def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise DeperError(f"{path} is missing or damaged ({error}). Restore it.") from error
