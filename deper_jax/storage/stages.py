"""A stage's folder in a run: its checkpoints, and the weights that it ended with."""

import dataclasses
import logging
import shutil
from pathlib import Path
from typing import Any

from deper_jax.data.files import write_atomically
from deper_jax.errors import DeperError
from deper_jax.storage import hosts, mirror
from deper_jax.storage.tensors import read_tensors, write_tensors
from deper_jax.storage.weights import Weights

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class StageFolder:
    """Only one host touches it, and tells the others."""

    path: Path

    @hosts.once
    def begin(self, start: str) -> None:
        """`start` names the weights that the stage starts from. Work on any others is dropped."""
        note = self.path / "start.txt"
        if note.exists() and note.read_text() != start:
            log.warning("The %s stage starts again: the stage before has changed.", self.path.name)
            # The old note stays to the last, so that a kill cannot pass old work for new.
            (self.path / "weights.safetensors").unlink(missing_ok=True)
            if (self.path / "checkpoints").exists():
                shutil.rmtree(self.path / "checkpoints")
            mirror.push()
        write_atomically(note, start)
        mirror.push()

    @hosts.once
    def save(self, weights: Weights, **note: Any) -> None:
        write_tensors(self.path / "weights.safetensors", "stage", weights, **note)
        mirror.push()

    @property
    @hosts.once
    def finished(self) -> bool:
        return (self.path / "weights.safetensors").is_file()

    @property
    @hosts.once
    def steps_taken(self) -> int:
        whole = (mark.parent for mark in self.path.glob(f"checkpoints/*/{mirror.LAST}"))
        saved = [int(p.name) for p in whole if p.name.isdigit()]
        return max([self.load()[1]["steps"] if self.finished else 0, *saved])

    @hosts.once
    def load(self) -> tuple[Weights, dict[str, Any]]:
        if not self.finished:
            raise DeperError(f"{self.path} is not a finished stage, such as RUN/stages/encoder.")
        return read_tensors(self.path / "weights.safetensors", "stage")
