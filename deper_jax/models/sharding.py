"""How the weights and activations of any model lie on a mesh of (data, fsdp, tensor) devices.

A batch's rows are split over data and fsdp. A matrix is split over tensor, where each device works
with its own part, and over fsdp, where the parts are gathered just before they are used.
"""

import collections
import contextlib
import functools
import logging
from collections.abc import Iterator
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from deper_jax.errors import first_few

log = logging.getLogger(__name__)

Tree = TypeVar("Tree")

AXES = ("data", "fsdp", "tensor")
ROWS = ("data", "fsdp")
REMAT = ("auto", "always", "never")
# These read what the layer before has split, so that the pair needs only one sum over devices.
_SECOND = ("output", "down")
_BY_HEADS = ("query", "key", "value", "output")
_posed: list[Any] = []


def shardings(tree: Any, mesh: Mesh) -> Any:
    """A sharding for each weight, by its name and shape. What does not divide is logged.

    If the tree has a `head_width`, none of its attention heads is cut in two.
    """
    undivided = collections.defaultdict(list)

    def sharding(path: Any, weight: Any) -> NamedSharding:
        name, spec, left_whole = _partition(path, weight, mesh, getattr(tree, "head_width", 1))
        for axis in left_whole:
            undivided[axis].append(name)
        return NamedSharding(mesh, spec)

    found = jax.tree.map_with_path(sharding, tree)
    for axis, names in undivided.items():
        _warn_once(f"mesh.{axis}={mesh.shape[axis]}", tuple(names))
    return found


def gathered(weights: Tree, head_width: int = 1) -> Tree:
    """Gathers weights over fsdp inside a jitted step, so that they are split over tensor only."""

    def gather(path: Any, weight: Array) -> Array:
        mesh = mesh_of(weight)
        if mesh is None or mesh.shape["fsdp"] == 1:
            return weight
        spec = _partition(path, weight, mesh, head_width)[1]
        return _constrained(weight, mesh, *(None if axis == "fsdp" else axis for axis in spec))

    return jax.tree.map_with_path(gather, weights)


def by_rows(x: Array, *, last: str | None = None) -> Array:
    """Splits `x` in a jitted step: its first axis like a batch, and its last over the axis `last`.

    Left to itself, the compiler may rather keep a weight split and give every device every row.
    """
    if (mesh := mesh_of(x)) is None:
        return x
    spec: list[Any] = [ROWS if row_shards(x) > 1 else None] + [None] * (x.ndim - 1)
    if last and x.shape[-1] % mesh.shape[last] == 0:
        spec[-1] = last
    return _constrained(x, mesh, *spec)


def row_shards(x: Array) -> int:
    """Into how many parts `by_rows` splits `x`."""
    parts = row_devices(x)
    return parts if len(x) % parts == 0 else 1


def row_devices(x: Any) -> int:
    """Over how many devices a batch is split, on the mesh of `x`."""
    mesh = mesh_of(x)
    return 1 if mesh is None else mesh.shape["data"] * mesh.shape["fsdp"]


def mesh_of(x: Any) -> Any:
    """The abstract mesh that an array or a tracer lies on, if that has more than one device."""
    mesh = jax.typeof(x).sharding.mesh
    return mesh if mesh.axis_names == AXES and mesh.size > 1 else None


def device_kind(x: Array) -> str:
    """Returns the kind of device that `x` lies on, such as `cpu`.

    It is also right in a step that is compiled for devices which this machine lacks.
    """
    device = getattr(jax.typeof(x).sharding.mesh, "abstract_device", None)
    return (default_device() if _posed or not device else device).device_kind


def on_one_cpu(x: Any) -> bool:
    return device_kind(x) == "cpu" and not mesh_of(x)


def default_device() -> Any:
    """Returns this host's first device, or the one that it poses as."""
    return _posed[-1] if _posed else jax.local_devices()[0]


@contextlib.contextmanager
def posing_as(device: Any) -> Iterator[None]:
    """Within it, models are built and traced as for `device`, wherever their arrays lie.

    JAX keeps those traces, so a process that has posed as another kind should run no model.
    """
    _posed.append(device)
    try:
        yield
    finally:
        _posed.pop()


def to_host(x: Array) -> np.ndarray:
    """Returns the whole of an array. Where its shards lie on several hosts, all must call this."""
    return np.asarray(x) if x.is_fully_addressable else process_allgather(x, tiled=True)


def _partition(path: Any, weight: Any, mesh: Any, head_width: int) -> tuple[str, Any, list[str]]:
    """A weight's name, its partition, and the mesh's axes over which it does not divide."""
    if path and path[-1] == jax.tree_util.GetAttrKey("value"):  # That of an nnx.Variable.
        path = path[:-1]
    name, shape = jax.tree_util.keystr(path, simple=True, separator="."), np.shape(weight)
    layer, leaf = f"..{name}".split(".")[-2:]
    spec: list[str | None] = [None] * len(shape)
    left_whole = []
    is_table = not jax.dtypes.issubdtype(jax.typeof(weight).dtype, np.floating)
    for axis, place in ({} if is_table else _wanted(layer, leaf, shape)).items():
        unit = head_width if axis == "tensor" and layer in _BY_HEADS else 1
        if mesh.shape[axis] > 1 and shape[place] % (unit * mesh.shape[axis]):
            left_whole.append(axis)
        elif mesh.shape[axis] > 1:
            spec[place] = axis
    return name, PartitionSpec(*spec), left_whole


def _wanted(layer: str, leaf: str, shape: tuple[int, ...]) -> dict[str, int]:
    """Which of a weight's axes each of the mesh's should split."""
    if len(shape) < 2 or leaf in ("bias", "scale"):
        return {}
    if leaf == "embedding":
        return {"tensor": -2, "fsdp": -1}
    if leaf in ("kernel", "weight"):
        inputs, outputs = (-2, -1) if leaf == "kernel" else (-1, -2)
        split, gathered = (inputs, outputs) if layer in _SECOND else (outputs, inputs)
        return {"tensor": split, "fsdp": gathered}
    return {"fsdp": int(np.argmax(shape))}


def _constrained(x: Array, mesh: Any, *spec: Any) -> Array:
    return jax.lax.with_sharding_constraint(x, NamedSharding(mesh, PartitionSpec(*spec)))


@functools.cache
def _warn_once(axis: str, names: tuple[str, ...]) -> None:
    log.warning("%s does not divide %s: replicated over it.", axis, first_few(names, 3))
