"""Identical layers held as one, so that a deep model compiles as fast as a shallow one."""

from collections.abc import Callable
from typing import TypeVar

import jax
from flax import nnx

Layer = TypeVar("Layer", bound=nnx.Module)


def stack(build: Callable[[nnx.Rngs], Layer], depth: int, rngs: nnx.Rngs) -> Layer:
    """One layer whose parameters have a first axis of `depth`. Run it with `jax.lax.scan`."""
    return jax.vmap(lambda key: build(nnx.Rngs(key)))(jax.random.split(rngs.params(), depth))
