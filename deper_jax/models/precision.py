"""The number format of the frozen models."""

import jax
import jax.numpy as jnp
import numpy as np

from deper_jax.errors import unknown

_CHOICES = ("auto", "bfloat16", "float32")


def resolve_dtype(name: str) -> np.dtype:
    """`auto` is bfloat16 on accelerators, and float32 on a CPU, where bfloat16 is slower."""
    if name not in _CHOICES:
        raise unknown("dtype", name, _CHOICES)
    if name == "auto":
        name = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    return jnp.dtype(name)
