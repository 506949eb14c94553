"""A stage's folder in a run: its checkpoints, and the weights that it ended with."""

import dataclasses
import logging
import shutil
from pathlib import Path
from typing import Any

from deper_jax.errors import DeperError
from deper_jax.files import write_atomically
from deper_jax.runs.tensors import read_tensors, write_tensors
from deper_jax.runs.weights import Weights

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class StageFolder:
    path: Path

    def begin(self, start: str) -> None:
        """`start` names the weights that the stage starts from. Work on any others is dropped."""
        note = self.path / "start.txt"
        if note.exists() and note.read_text() != start:
            log.warning("The %s stage starts again: the stage before has changed.", self.path.name)
            shutil.rmtree(self.path)
        write_atomically(note, start)

    def save(self, weights: Weights, **note: Any) -> None:
        write_tensors(self.path / "weights.safetensors", "stage", weights, **note)

    @property
    def finished(self) -> bool:
        return (self.path / "weights.safetensors").is_file()

    @property
    def steps_taken(self) -> int:
        saved = [int(p.name) for p in self.path.glob("checkpoints/*") if p.name.isdigit()]
        return max([self.load()[1]["steps"] if self.finished else 0, *saved])

    def load(self) -> tuple[Weights, dict[str, Any]]:
        if not self.finished:
            raise DeperError(f"{self.path} is not a finished stage, such as RUN/stages/encoder.")
        return read_tensors(self.path / "weights.safetensors", "stage")
