"""The devices that a step runs on. One CPU is a mesh of one."""

import logging
from typing import Any, TypeVar

import jax
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

Tree = TypeVar("Tree")


class Mesh:
    """Splits batches over `data` devices, or over all for -1, and replicates everything else."""

    def __init__(self, data: int = -1) -> None:
        devices = jax.devices()
        if data != -1 and not 1 <= data <= len(devices):
            raise DeperError(f"mesh.data is {data}, but JAX sees {len(devices)} device(s).")
        self.size = len(devices) if data == -1 else data
        mesh = jax.sharding.Mesh(devices[: self.size], ("data",), axis_types=(AxisType.Auto,))
        self.replicated = NamedSharding(mesh, PartitionSpec())
        self._split = NamedSharding(mesh, PartitionSpec("data"))
        self._undivided: set[int] = set()

    def replicate(self, tree: Tree) -> Tree:
        return jax.device_put(tree, self.replicated)

    def split(self, batch: Any) -> Any:
        rows = len(jax.tree.leaves(batch)[0])
        if rows % self.size == 0:
            return jax.device_put(batch, self._split)
        if rows not in self._undivided:
            self._undivided.add(rows)
            log.warning(
                "A batch of %d does not divide over %d devices: replicated.", rows, self.size
            )
        return self.replicate(batch)
