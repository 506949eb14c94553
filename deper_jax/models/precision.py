"""The number format of the frozen models."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as _CPU

from deper_jax.errors import unknown
from deper_jax.models.sharding import default_device

_CHOICES = ("auto", "fastest", "bfloat16", "float32")


def resolve_dtype(name: str) -> np.dtype:
    """`auto` is bfloat16 on an accelerator that has it, and otherwise float32.

    `fastest` is bfloat16 on a CPU too, if that has instructions for it.
    """
    if name not in _CHOICES:
        raise unknown("dtype", name, _CHOICES)
    if name in ("auto", "fastest"):
        device = default_device()
        on_cpu = name == "fastest" and device.platform == "cpu" and _CPU.get("AVX512BF16")
        name = "bfloat16" if on_cpu or has_bfloat16(device) else "float32"
    return jnp.dtype(name)


def has_bfloat16(device: Any) -> bool:
    """TPUs have it, and NVIDIA's GPUs from compute capability 8 on, so not the T4 or the V100."""
    capability = str(getattr(device, "compute_capability", "")).partition(".")[0]
    return device.platform != "cpu" and not (capability.isdecimal() and int(capability) < 8)
