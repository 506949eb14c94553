"""The linear layer of the large frozen models."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from deper_jax.models.kernels import calls as kernels
from deper_jax.models.kernels.calls import InStack
from deper_jax.models.sharding import on_one_cpu

_FEW_ROWS = 128


class Linear(nnx.Module):
    """A linear layer whose weight is [outputs, inputs], as in a PyTorch checkpoint.

    That layout loads faster, and a CPU decodes faster with it. The weight is always loaded, so it
    starts at zero, which is quicker to trace than random numbers, and it gets no gradient.
    """

    def __init__(self, inputs: int, outputs: int, *, use_bias: bool = True) -> None:
        self.weight = nnx.Param(jnp.zeros((outputs, inputs)))
        self.bias = nnx.Param(jnp.zeros(outputs)) if use_bias else None

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        y = project(x, self.weight.get_value())
        return y if self.bias is None else y + self.bias[...]


def project(
    x: Float[Array, "*batch inputs"],
    weight: Float[Array, "outputs inputs"] | InStack,
    dtype: DTypeLike | None = None,
) -> Float[Array, "*batch outputs"]:
    """Multiplies `x` by the transpose of `weight`, in the way that is quickest on its device."""
    rows = x.reshape(-1, x.shape[-1])
    if fits_kernel(x, weight):
        return kernels.product(rows, weight, True).reshape(*x.shape[:-1], weight.shape[0])
    weight = jax.lax.stop_gradient(kernels.copied_out(weight))
    if on_one_cpu(x) and x.dtype == weight.dtype == jnp.bfloat16:
        return _half_product(rows, weight).astype(dtype or x.dtype).reshape(*x.shape[:-1], -1)
    if on_one_cpu(x) and 1 < len(rows) <= _FEW_ROWS:
        # XLA repacks a product's second operand, so the barriers keep the smaller one there.
        columns = jax.lax.optimization_barrier(rows.T)
        y = jax.lax.optimization_barrier(jnp.dot(weight, columns, preferred_element_type=dtype))
        return y.T.reshape(*x.shape[:-1], -1)
    return jnp.einsum("...i,oi->...o", x, weight, preferred_element_type=dtype)


def fits_kernel(x: Any, weight: Any) -> bool:
    """Whether a CPU kernel multiplies activations like `x` by this matrix, or by one of a stack."""
    stored = weight.stack if isinstance(weight, InStack) else weight
    fits = stored.dtype in (jnp.float32, jnp.bfloat16) and on_one_cpu(stored)
    return fits and kernels.suit(x, *stored.shape[-2:])


@jax.custom_vjp
def _half_product(
    x: Float[Array, "rows inputs"], weight: Float[Array, "outputs inputs"]
) -> Float[Array, "rows outputs"]:
    """Multiplies bfloat16 operands into float32, in both passes. `weight` gets no gradient.

    Only that, and only for two rows or more, does XLA give to a CPU's bfloat16 instructions.
    """
    rows = jnp.pad(x, [(0, int(len(x) == 1)), (0, 0)])
    y = jnp.einsum("ri,oi->ro", rows, weight, preferred_element_type=jnp.float32)
    return (jax.lax.optimization_barrier(y) if len(x) == 1 else y)[: len(x)]


def _half_gradient(weight: Array, of_y: Array) -> tuple[Array, None]:
    of_x = jnp.dot(of_y.astype(weight.dtype), weight, preferred_element_type=jnp.float32)
    return of_x.astype(weight.dtype), None


_half_product.defvjp(lambda x, weight: (_half_product.fun(x, weight), weight), _half_gradient)
