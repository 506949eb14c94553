"""The linear layer of the large frozen models."""

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from deper_jax.models.sharding import device_kind, mesh_of

_FEW_ROWS = 128


class Linear(nnx.Module):
    """A linear layer whose weight is [outputs, inputs], as in a PyTorch checkpoint.

    That layout loads faster, and a CPU decodes faster with it.
    """

    def __init__(self, inputs: int, outputs: int, *, use_bias: bool = True, rngs: nnx.Rngs) -> None:
        self.weight = nnx.Param(inputs**-0.5 * rngs.params.normal((outputs, inputs)))
        self.bias = nnx.Param(jnp.zeros(outputs)) if use_bias else None

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        y = project(x, self.weight[...])
        return y if self.bias is None else y + self.bias[...]


def project(
    x: Float[Array, "*batch inputs"],
    weight: Float[Array, "outputs inputs"],
    dtype: DTypeLike | None = None,
) -> Float[Array, "*batch outputs"]:
    """Multiplies `x` by the transpose of `weight`, with a quicker path for a few rows on a CPU."""
    if device_kind(x) == "cpu" and not mesh_of(x) and 1 < x.size // x.shape[-1] <= _FEW_ROWS:
        # XLA repacks a product's second operand, so the barriers keep the smaller one there.
        columns = jax.lax.optimization_barrier(x.reshape(-1, x.shape[-1]).T)
        y = jax.lax.optimization_barrier(jnp.dot(weight, columns, preferred_element_type=dtype))
        return y.T.reshape(*x.shape[:-1], -1)
    return jnp.einsum("...i,oi->...o", x, weight, preferred_element_type=dtype)
