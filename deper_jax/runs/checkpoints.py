"""One stage's training state, saved with Orbax."""

from pathlib import Path
from typing import Any, Self, TypeVar

import jax
import orbax.checkpoint as ocp

from deper_jax.errors import DeperError

State = TypeVar("State")


class Checkpoints:
    """A context manager. A save replaces the one before only when it is whole."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1, cleanup_tmp_directories=True, enable_async_checkpointing=False
        )
        self._manager = ocp.CheckpointManager(self._folder, options=options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._manager.close()

    @property
    def latest_step(self) -> int:
        return self._manager.latest_step() or 0

    def save(self, step: int, state: Any) -> None:
        try:
            self._manager.save(step, args=ocp.args.StandardSave(_by_name(state)))
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise DeperError(
                f"Step {step} could not be saved in {self._folder}: {_summary(error)}. "
                "Make room there, and run the same command to go on from the last checkpoint."
            ) from error

    def restore(self, like: State) -> State:
        """The latest state, placed like `like` whatever devices it was saved from."""
        target = jax.tree.map(ocp.utils.to_shape_dtype_struct, _by_name(like))
        try:
            arrays = self._manager.restore(self.latest_step, args=ocp.args.StandardRestore(target))
        except Exception as error:  # Orbax wraps what fails in a bare Exception.
            raise DeperError(
                f"The checkpoint in {self._folder} is damaged: {_summary(error)}. "
                "Remove that folder to train the stage again."
            ) from error
        return jax.tree.unflatten(jax.tree.structure(like), [arrays[n] for n in _by_name(like)])


def _by_name(state: Any) -> dict[str, Any]:
    """Names, unlike the classes that hold the state, stay the same from release to release."""
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}


def _summary(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]
