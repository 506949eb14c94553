"""One stage's training state, saved with Orbax by one host while training goes on.

Only trained weights and their optimizer are in it. They are small enough to save whole, so a
checkpoint is the same for any mesh, and hosts need no disk in common.
"""

import concurrent.futures
import shutil
from typing import Any, Self, TypeVar

import jax
import numpy as np
import orbax.checkpoint as ocp

from deper_jax.errors import DeperError
from deper_jax.storage import exchange, mirror
from deper_jax.storage.folder import Folder

State = TypeVar("State")


class Checkpoints:
    """A context manager for all hosts. A save replaces the one before only when it is whole."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._saver = concurrent.futures.ThreadPoolExecutor(1)
        self._saving: concurrent.futures.Future[None] | None = None
        self._manager: Any = None
        self.latest_step: int = self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self.wait()
        finally:
            self._saver.shutdown()
            if self._manager is not None:
                self._manager.close()

    def save(self, step: int, state: Any) -> None:
        """Returns at once, if the save before has ended. `state` must be whole on this host."""
        self.wait()
        if exchange.is_writer():
            self._saving = self._saver.submit(self._write, step, _by_name(state))
        self.latest_step = step

    def wait(self) -> None:
        """Until the last save has ended. If it has failed, every host learns of it here."""
        saving, self._saving = self._saving, None
        with exchange.together():
            if saving:
                saving.result()

    def restore(self, like: State) -> State:
        """The latest state, as NumPy arrays of the shapes in `like`."""
        arrays = self._read(
            {name: np.empty(x.shape, x.dtype) for name, x in _by_name(like).items()}
        )
        return jax.tree.unflatten(jax.tree.structure(like), [arrays[n] for n in _by_name(like)])

    @exchange.once
    def _open(self) -> int:
        path = self._folder.path.absolute()
        path.mkdir(parents=True, exist_ok=True)
        if self._folder.is_remote:
            for step in path.iterdir():
                if not (step / mirror.LAST).exists():  # It was cut off on its way to the bucket.
                    shutil.rmtree(step)
        options = ocp.CheckpointManagerOptions(
            max_to_keep=1,
            create=False,
            cleanup_tmp_directories=True,
            enable_async_checkpointing=False,  # Our thread also takes it to a bucket.
            multiprocessing_options=ocp.options.MultiprocessingOptions(active_processes={0}),
        )
        self._manager = ocp.CheckpointManager(path, options=options)
        return self._manager.latest_step() or 0

    def _write(self, step: int, arrays: dict[str, Any]) -> None:
        # Orbax would leave a share of a jax.Array to each host. It also has a writer for each type
        # of array, and when one fails, the others go on in a folder that the next save clears.
        arrays = jax.device_get(arrays)
        try:
            self._manager.save(step, args=ocp.args.StandardSave(arrays))
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise DeperError(
                f"Step {step} could not be saved in {self._folder}: {_summary(error)}. "
                "Make room there, and run the same command to go on from the last checkpoint."
            ) from error
        mirror.push()

    @exchange.once
    def _read(self, like: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        try:
            arrays = self._manager.restore(self.latest_step, args=ocp.args.StandardRestore(like))
        except Exception as error:  # Orbax wraps what fails in a bare Exception.
            raise DeperError(
                f"The checkpoint in {self._folder} is damaged: {_summary(error)}. "
                "Remove that folder to train the stage again."
            ) from error
        return {name: np.asarray(array) for name, array in arrays.items()}


def _by_name(state: Any) -> dict[str, Any]:
    """Names, unlike the classes that hold the state, stay the same from release to release."""
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="."): x for path, x in leaves}


def _summary(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:200]
