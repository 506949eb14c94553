"""The kernels as JAX functions, and the arrays that they take."""

import dataclasses
import functools
import importlib.util
import os
import platform
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int
from numpy._core._multiarray_umath import __cpu_features__ as _CPU

from deper_jax.models.sharding import on_one_cpu

TARGETS = tuple(f"deper_{name}" for name in ("product", "transposed", "attention", "gradients"))
_PRODUCT, _TRANSPOSED, _ATTENTION, _GRADIENTS = TARGETS
BLOCK = 64  # Every width must be a multiple of it.
HIDDEN = -1e30  # The peak score of a query that sees no key.
_LANES = 16 if _CPU.get("AVX512F") else 8
_SHARES = 4  # Into so many tasks the gradients of one head are split.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class InStack:
    """Stands for `stack[index]`, which a kernel reads without copying it out."""

    stack: Array
    index: Int[Array, ""] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stack.shape[1:]

    @classmethod
    def of(cls, x: "Array | InStack") -> "InStack":
        return x if isinstance(x, InStack) else cls(x[None], jnp.int32(0))


def copied_out(x: Array | InStack) -> Array:
    return x.stack[x.index] if isinstance(x, InStack) else x


@functools.cache
def available() -> bool:
    """They are for Linux on x86-64 with AVX2, since they have been run nowhere else.

    `DEPER_KERNELS=0` leaves their work to XLA.
    """
    fits = platform.system() == "Linux" and _CPU.get("AVX2") and _CPU.get("FMA3")
    wanted = os.environ.get("DEPER_KERNELS") != "0"
    return bool(fits and wanted and importlib.util.find_spec("llvmlite"))


def register() -> None:
    """It must come before any program with a kernel is compiled or loaded."""
    from deper_jax.models.kernels import machine

    machine.register(TARGETS, _LANES)


def suit(x: Any, *widths: int) -> bool:
    """Whether the kernels serve activations like `x`, with matrices or heads of these widths."""
    fits = x.dtype == jnp.float32 and all(width and width % BLOCK == 0 for width in widths)
    return fits and on_one_cpu(x) and available()


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def product(
    x: Float[Array, "rows depth"], weight: Array | InStack, transposed: bool
) -> Float[Array, "rows columns"]:
    """x @ weight, or with its transpose. It may be in bfloat16, and it gets no gradient."""
    depth, columns = weight.shape[:: -1 if transposed else 1]
    _require(x, x.shape[1] == depth and depth % BLOCK == columns % BLOCK == 0)
    result = jax.ShapeDtypeStruct((len(x), columns), jnp.float32)
    if not len(x):
        return jnp.zeros_like(result)
    held = InStack.of(weight)
    return _call(_TRANSPOSED if transposed else _PRODUCT, result, x, held.stack, held.index)


product.defvjp(
    lambda x, weight, transposed: (product.fun(x, weight, transposed), weight),
    lambda transposed, weight, of_y: (product(of_y, weight, not transposed), None),
)


def attend(
    q: Float[Array, "heads queries width"],
    keys: Array | InStack,
    values: Array | InStack,
    mask: Bool[Array, "groups rows keys"],
) -> tuple[Float[Array, "heads queries width"], Array, Array]:
    """Each query's Σ exp(score - peak) × value, its peak score, and Σ exp(score - peak).

    The leading axes of `keys` and `values` are the heads. Neighbouring heads share a group of the
    `mask`, and neighbouring queries a row.
    """
    results = [jax.ShapeDtypeStruct((*q.shape[:2], n), jnp.float32) for n in (q.shape[2], 1, 1)]
    return tuple(_call(_ATTENTION, results, *_operands(q, keys, values, mask)))


def attention_gradients(
    q: Float[Array, "heads queries width"],
    keys: Array | InStack,
    values: Array | InStack,
    mask: Bool[Array, "groups rows keys"],
    terms: Sequence[Array],
    *,
    of_block: bool,
) -> tuple[Array, list[Array] | None]:
    """The gradient of `q` after `attend`, and with `of_block` those of the keys and values.

    Each query has three `terms`: the gradient of its output, its log Σ exp(score) over all the
    blocks that it attends to, and its output's dot product with that gradient.
    """
    shares = jax.ShapeDtypeStruct((_SHARES, len(q), of_block * keys.shape[-2], q.shape[2]), q.dtype)
    results = jax.ShapeDtypeStruct(q.shape, q.dtype), shares, shares
    of_q, *summed = _call(_GRADIENTS, results, *_operands(q, keys, values, mask), *terms)
    if not of_block:
        return of_q, None
    # XLA's own sum over a first axis is ten times slower.
    return of_q, [functools.reduce(jnp.add, x).reshape(keys.shape) for x in summed]


def flops(equation: Any) -> int:
    """Those of an `ffi_call` in a jaxpr, with the rows that it skips.

    Attention is left out where each query has its own mask, which decides how much is done.
    """
    target, given = equation.params["target_name"], [each.aval for each in equation.invars]
    if target in (_PRODUCT, _TRANSPOSED):
        return 2 * given[0].size * equation.outvars[0].aval.shape[1]
    if target == _ATTENTION and given[3].shape[1] == 1:
        return 4 * given[0].size * given[1].shape[2]
    return 0


def _operands(q: Array, keys: Any, values: Any, mask: Array) -> tuple[Any, ...]:
    """The kernels read a little past a mask's end."""
    keys, values = InStack.of(keys), InStack.of(values)
    shape = len(keys.stack), len(q), mask.shape[2], q.shape[2]
    _require(q, q.shape[2] % BLOCK == len(q) % len(mask) == q.shape[1] % mask.shape[1] == 0)
    k, v = (x.stack.reshape(shape).astype(jnp.float32) for x in (keys, values))
    return q, k, v, jnp.pad(mask.astype(bool), [(0, 0), (0, 0), (0, 16)]), keys.index


def _require(x: Array, fits: bool) -> None:
    """A kernel trusts the shapes that it is given, and would read past an array's end."""
    if not fits or x.dtype != jnp.float32:
        raise ValueError(f"A CPU kernel cannot take {jax.typeof(x)} with its other operands.")


def _call(target: str, results: Any, *operands: Any) -> Any:
    register()
    return jax.ffi.ffi_call(target, results, vmap_method="sequential")(*operands)
