"""A stage's folder in a run: its checkpoints, and the weights that it ended with."""

import dataclasses
import logging
from pathlib import PurePosixPath
from typing import Any

from deper_jax.errors import DeperError
from deper_jax.storage import mirror
from deper_jax.storage.folder import Folder
from deper_jax.storage.locations import without_paths
from deper_jax.storage.migrations import current_config

log = logging.getLogger(__name__)

_WEIGHTS = "weights.safetensors"


@dataclasses.dataclass(frozen=True)
class StageFolder:
    folder: Folder

    def reset_unless_from(self, start: str) -> None:
        """Drops the stage's work if it began from other weights than those that `start` names."""
        if self.folder.has("start.txt") and self.folder.read("start.txt") != start.encode():
            log.warning(
                "The %s stage starts again: the stage before has changed.", self.folder.name
            )
            # The old note stays to the last, so that a kill cannot pass old work for new.
            self.folder.remove(_WEIGHTS, "checkpoints")
        self.folder.write("start.txt", start)

    def save(
        self, weights: dict[str, Any], stage: str, steps: int, config: Any, digests: Any
    ) -> None:
        """Keeps the final weights, with what another run must know to start from them."""
        note = {"stage": stage, "steps": steps, "config": without_paths(config)[0]}
        self.folder.write_tensors(_WEIGHTS, "stage", weights, **note, digests=digests)

    def load(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The final weights, and a note of the `stage`, its `steps`, `config` and `digests`."""
        if not self.folder.has(_WEIGHTS):
            raise DeperError(f"{self.folder} is not a finished stage, such as RUN/stages/encoder.")
        weights, note = self.folder.read_tensors(_WEIGHTS, "stage")
        return weights, note | {"config": current_config(note["config"])}

    @property
    def finished_at(self) -> int:
        """The number of steps behind the final weights, or 0 where there are none."""
        return self.folder.read_note(_WEIGHTS, "stage")["steps"] if self.folder.has(_WEIGHTS) else 0

    @property
    def steps_taken(self) -> int:
        whole = self.folder.names(f"checkpoints/*/{mirror.LAST}")
        steps = (PurePosixPath(name).parent.name for name in whole)
        return max([self.finished_at, *(int(step) for step in steps if step.isdigit())])
