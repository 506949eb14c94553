"""How much arithmetic a step is, how much a device can do, and how fast training goes."""

import collections
import contextlib
import functools
import math
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxprs_in_params

from deper_jax.models.kernels import calls as kernels

# The makers' dense bfloat16 TFLOP/s, for the first of these that is in JAX's name of a device.
_PEAKS = {
    "TPU v3": 123 / 2,  # JAX sees each of a chip's two cores.
    "TPU v4": 275,
    "TPU v5 lite": 197,
    "TPU v5": 459,
    "TPU v6 lite": 918,
    "A100": 312,
    "H100 80GB HBM3": 989,
}


class Meter:
    """Adds up the batches between two lines of the log."""

    def __init__(self, devices: int) -> None:
        self._peak = devices * peak_flops()
        self._sums: dict[str, float] = collections.defaultdict(float)

    @contextlib.contextmanager
    def timing(self, name: str) -> Iterator[None]:
        """`name` is input or step."""
        began = time.perf_counter()
        yield
        self._sums[name] += time.perf_counter() - began

    def count(self, examples: float, flops: float) -> None:
        self._sums["examples"] += examples
        self._sums["flops"] += flops

    def read(self) -> dict[str, float]:
        sums, self._sums = self._sums, collections.defaultdict(float)
        seconds = sums["input"] + sums["step"]
        values = {
            "examples_per_second": sums["examples"] / seconds,
            "input_wait": sums["input"],
            "utilisation": sums["flops"] / seconds / self._peak,
        }
        return {name: float(f"{value:.4g}") for name, value in values.items()}


def count_flops(jaxpr: Any) -> float:
    """In matrix products and convolutions, on all devices. A `while` loop's body counts once.

    XLA's own estimate also counts the body of a scan once, and so misses most of a deep model.
    """
    total = 0.0
    for equation in jaxpr.eqns:
        settings, name = equation.params, equation.primitive.name
        if name == "dot_general":
            summed = (equation.invars[0].aval.shape[i] for i in settings["dimension_numbers"][0][0])
            total += 2 * equation.outvars[0].aval.size * math.prod(summed)
        elif name == "conv_general_dilated":
            kernel, outputs = equation.invars[1].aval, settings["dimension_numbers"].rhs_spec[0]
            total += 2 * equation.outvars[0].aval.size * kernel.size / kernel.shape[outputs]
        elif name == "ffi_call":
            total += kernels.flops(equation)
        elif inner := [count_flops(each) for each in jaxprs_in_params(settings)]:
            total += max(inner) if name == "cond" else sum(inner) * settings.get("length", 1)
    return total


@functools.cache
def peak_flops() -> float:
    """Of one of this host's devices. An unlisted one, such as a CPU, is timed on a product."""
    device = jax.local_devices()[0]
    for name, teraflops in _PEAKS.items():
        if name in device.device_kind:
            return teraflops * 1e12
    side, dtype = (768, "float32") if device.platform == "cpu" else (8192, "bfloat16")
    x, seconds = jax.device_put(np.ones((side, side), dtype), device), []
    for _ in range(4):
        began = time.perf_counter()
        (x @ x).block_until_ready()
        seconds.append(time.perf_counter() - began)
    return 2 * side**3 / min(seconds)
