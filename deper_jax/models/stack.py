"""Identical layers held as one, so that a deep model compiles as fast as a shallow one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from deper_jax.models.kernels.calls import InStack
from deper_jax.models.linear import fits_kernel

Layer = TypeVar("Layer", bound=nnx.Module)


class Sliced(tuple[Any, ...]):
    """An input of an unrolled `scan` that is cut up once, and not in each turn of an outer loop."""

    @classmethod
    def of(cls, x: jax.Array) -> "Sliced":
        return cls(jax.lax.optimization_barrier(list(x)))


def stack(build: Callable[[nnx.Rngs], Layer], depth: int, rngs: nnx.Rngs) -> Layer:
    """Builds `depth` layers as one, whose parameters have a first axis of `depth`.

    Run it with `scan`.
    """
    return jax.vmap(lambda key: build(nnx.Rngs(key)))(jax.random.split(rngs.params(), depth))


def views(layers: Layer) -> list[Layer] | None:
    """Splits a stack that lies on one CPU into its layers, without copying their weights.

    It returns None for any other stack.
    """
    weights, structure = jax.tree.flatten(layers)
    if not all(isinstance(weight, jax.Array | np.ndarray) for weight in weights):
        return None
    weights = list(map(jnp.asarray, weights))
    device, *others = {device for weight in weights for device in weight.devices()}
    if others or device.platform != "cpu":
        return None
    sliced = [jax.device_put(list(np.asarray(weight)), weight.sharding) for weight in weights]
    return [jax.tree.unflatten(structure, each) for each in zip(*sliced, strict=True)]


def scan(
    run: Callable[[Any, Layer, Any], tuple[Any, Any]],
    x: Any,
    layers: Layer,
    inputs: Any = None,
    apart: Sequence[Layer] | None = None,
) -> tuple[Any, Any]:
    """Works like `jax.lax.scan` over `layers` and `inputs`, or unrolls the loop.

    It is unrolled if `apart` holds the layers' `views`. Otherwise `run` gets an `InStack` for each
    matrix that a kernel can read where it lies, and for each input that is one already.
    """
    if apart is None:
        return _scan_in_place(run, x, layers, inputs)
    once, outputs = jax.jit(run), []
    for index, layer in enumerate(apart):
        x, output = once(x, layer, jax.tree.map(lambda y, index=index: y[index], inputs))
        outputs.append(output)
    return x, jax.tree.map(lambda *ys: jnp.stack(ys), *outputs)


def _scan_in_place(run: Callable[..., Any], x: Any, layers: Any, inputs: Any) -> tuple[Any, Any]:
    def marked(path: Any, weight: jax.Array) -> jax.Array | InStack:
        is_matrix = jax.tree_util.GetAttrKey("weight") in path[-2:]
        return (
            InStack(weight) if is_matrix and fits_kernel(jax.tree.leaves(x)[0], weight) else weight
        )

    given = jax.tree.map_with_path(marked, layers), inputs
    leaves, structure = jax.tree.flatten(given, lambda leaf: isinstance(leaf, InStack))

    def turn(x: Any, slices: list[jax.Array]) -> tuple[Any, Any]:
        own = [
            InStack(leaf.stack, each) if isinstance(leaf, InStack) else each
            for leaf, each in zip(leaves, slices, strict=True)
        ]
        return run(x, *jax.tree.unflatten(structure, own))

    indices = jnp.arange(len(jax.tree.leaves(layers)[0]), dtype=jnp.int32)
    return jax.lax.scan(turn, x, [indices if isinstance(y, InStack) else y for y in leaves])
