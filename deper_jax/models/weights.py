"""Fills a model from a PyTorch-layout safetensors checkpoint, tensor by tensor."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from safetensors import SafetensorError, safe_open

from deper_jax.data.files import digest
from deper_jax.errors import DeperError
from deper_jax.models import weight_cache
from deper_jax.models.hub import Pretrained
from deper_jax.models.linear import fits_kernel
from deper_jax.models.sharding import default_device

Model = TypeVar("Model", bound=nnx.Module)

_LEAF_NAMES = dict.fromkeys(("kernel", "scale", "embedding"), "weight")
# Where each of Flax's kernel axes lies in PyTorch's layout, for linear and 2-D convolution layers.
_KERNEL_AXES = {2: (1, 0), 4: (2, 3, 1, 0)}
_THREADS = 2  # Each holds one whole parameter in the host's memory.


class _StoredTensor(NamedTuple):
    file: Path
    shape: tuple[int, ...]
    is_bfloat16: bool


def load_weights(
    build: Callable[[nnx.Rngs], Model],
    pretrained: Pretrained,
    names: Mapping[str, str],
    dtype: DTypeLike,
    shardings: Mapping[tuple[Any, ...], Any] | None = None,
) -> Model:
    """Builds a model without initialising it, and gives it the checkpoint's values.

    Args:
        names: From the dotted path of a layer, or of a bare parameter, to the checkpoint's name
            for it. `{}` stands for the index along the first axis of stacked layers.
        shardings: By a parameter's path. No device ever holds more of it than its own shard.
    """
    graph, state = nnx.split(nnx.eval_shape(lambda: build(nnx.Rngs(0))))
    parameters = [
        (variable, (shardings or {}).get(path), *_locate(path, variable.shape, names))
        for path, variable in nnx.to_flat_state(state)
    ]
    if not pretrained.weight_files():  # A model that is only planned for stays abstract.
        for variable, sharding, *_ in parameters:
            variable.set_value(jax.ShapeDtypeStruct(variable.shape, dtype, sharding=sharding))
        return nnx.merge(graph, state)
    index = _index(pretrained)
    faults = []
    for _, _, tensors, shape, _ in parameters:
        for name in tensors:
            if name not in index:
                faults.append(f"{name} is missing")
            elif index[name].shape != shape:
                faults.append(f"{name} has shape {index[name].shape}, not {shape}")
    if faults:
        raise DeperError(
            f"The weights of {pretrained.source} do not fit its config.json:\n  "
            + "\n  ".join(faults)
        )

    def held_as(path: Any, parameter: tuple[Any, ...]) -> jax.ShapeDtypeStruct:
        """A CPU kernel widens a matrix as it reads it, which is exact and saves half the memory."""
        variable, sharding, tensors, *_ = parameter
        wide = jax.ShapeDtypeStruct(variable.shape, dtype, sharding=sharding)
        narrow = path[-1] == "weight" and all(index[name].is_bfloat16 for name in tensors)
        return wide.update(dtype=jnp.bfloat16) if narrow and fits_kernel(wide, wide) else wide

    def convert(parameter: tuple[Any, ...], like: jax.ShapeDtypeStruct) -> np.ndarray:
        variable, _, tensors, shape, axes = parameter
        value = _aligned((len(tensors), *(shape[axis] for axis in axes)), like.dtype)
        for layer, name in enumerate(tensors):
            # Opened for each tensor, since a file stays mapped into memory while it is open.
            with safe_open(index[name].file, "numpy") as file:
                value[layer] = file.get_tensor(name).transpose(axes)
        return value.reshape(variable.shape)

    def fill(parameter: tuple[Any, ...], value: np.ndarray) -> None:
        variable, sharding, *_ = parameter
        if sharding is None:
            placed = jax.device_put(value)
        else:  # `device_put` would send all of it between the hosts, to compare their values.
            placed = jax.make_array_from_callback(value.shape, sharding, value.__getitem__)
        variable.set_value(placed.block_until_ready())

    likes = list(map(held_as, nnx.to_flat_state(state).paths, parameters))
    with ThreadPoolExecutor(_THREADS) as pool:
        if default_device().platform == "cpu" and weight_cache.is_worth_keeping(likes):
            layout = [each[2:] for each in parameters], [like.dtype.name for like in likes]
            key = digest(pretrained.fingerprint, *layout)
            values = weight_cache.kept(key, likes, lambda: [*pool.map(convert, parameters, likes)])
            list(map(fill, parameters, values))
        else:
            list(pool.map(lambda each, like: fill(each, convert(each, like)), parameters, likes))
    return nnx.merge(graph, state)


def has_tensor(pretrained: Pretrained, name: str) -> bool:
    return name in _index(pretrained)


def find_scope(pretrained: Pretrained, current: str, older: str) -> str:
    """Which of two names the checkpoint uses for a part that `transformers` has renamed."""
    return current if any(name.startswith(f"{current}.") for name in _index(pretrained)) else older


def _locate(
    path: tuple[Any, ...], shape: tuple[int, ...], names: Mapping[str, str]
) -> tuple[list[str], tuple[int, ...], tuple[int, ...]]:
    """A parameter's tensors in the checkpoint, their shape there, and the axes that make ours."""
    layer, leaf = ".".join(map(str, path[:-1])), path[-1]
    name = names.get(".".join(map(str, path))) or f"{names[layer]}.{_LEAF_NAMES.get(leaf, leaf)}"
    tensors = [name]
    if "{}" in name:
        tensors, shape = [name.format(index) for index in range(shape[0])], shape[1:]
    axes = _KERNEL_AXES[len(shape)] if leaf == "kernel" else tuple(range(len(shape)))
    return tensors, tuple(shape[axis] for axis in np.argsort(axes)), axes


def _index(pretrained: Pretrained) -> dict[str, _StoredTensor]:
    index = {}
    for path in pretrained.weight_files():
        try:
            with safe_open(path, "numpy") as file:
                for name in file.offset_keys():
                    tensor = file.get_slice(name)
                    shape, kind = tuple(tensor.get_shape()), tensor.get_dtype()
                    index[name] = _StoredTensor(path, shape, kind == "BF16")
        except SafetensorError as error:
            raise DeperError(f"{path} is damaged ({error}). Download it again.") from error
    return index


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Allocates an aligned array, which JAX takes over on a CPU where it would copy any other."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + weight_cache.ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % weight_cache.ALIGNMENT :][:size].view(dtype).reshape(shape)
