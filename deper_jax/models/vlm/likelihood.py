"""The loss over a frozen vocabulary, without ever holding all of its logits."""

import functools
import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from deper_jax.models.kernels import calls as kernels
from deper_jax.models.linear import fits_kernel, project
from deper_jax.models.sharding import by_rows, device_kind, row_shards

# The most bytes of logits on a device at once. A CPU would get more afresh from the system.
_ON_CPU, _ELSEWHERE = 2**25, 2**29


def logits_of(
    hidden: Float[Array, "*batch width"], table: Float[Array, "vocabulary width"]
) -> Float[Array, "*batch vocabulary"]:
    """Returns the float32 logits of hidden states over the vocabulary in `table`."""
    return by_rows(project(hidden, table, jnp.float32), last="tensor")


@jax.custom_vjp
def token_losses(
    hidden: Float[Array, "images targets width"],
    targets: Int[Array, "images targets"],
    table: Float[Array, "vocabulary width"],
) -> Float[Array, "images targets"]:
    """Each target's negative log-likelihood. `table` gets no gradient.

    A `hidden` state of zeros is padding, whose gradient is undefined.
    """
    return _with_gradients(hidden, targets, table)[0]


def _with_gradients(hidden: Array, targets: Array, table: Array) -> tuple[Array, Array]:
    """Returns the losses and their gradients with respect to `hidden`, a chunk at a time.

    A loss's gradient is known once its logits are, so those need not be kept or made again.
    """

    def of_chunk(hidden: Array, targets: Array) -> tuple[Array, Array]:
        logits, right = logits_of(hidden, table), by_rows(table[targets]).astype(jnp.float32)
        total = jax.nn.logsumexp(logits, axis=-1)
        probabilities = jnp.exp(logits - total[..., None]).astype(hidden.dtype)
        if fits_kernel(hidden, table):
            rows = jax.lax.collapse(probabilities * hidden.any(-1, keepdims=True), 0, 2)
            expected = kernels.product(rows, table, False).reshape(hidden.shape)
        else:
            expected = jnp.dot(probabilities, table, preferred_element_type=jnp.float32)
        return total - (hidden * right).sum(-1), by_rows(expected - right).astype(hidden.dtype)

    room = _ON_CPU if device_kind(hidden) == "cpu" else _ELSEWHERE
    needed = math.ceil(4 * len(table) * targets.size / row_shards(hidden) / room)
    length = targets.shape[1]
    chunks = next(count for count in range(min(needed, length), length + 1) if length % count == 0)
    if chunks == 1:
        return of_chunk(hidden, targets)
    split = jax.tree.map(functools.partial(_split, chunks), (hidden, targets))
    losses, gradients = jax.lax.map(lambda chunk: of_chunk(*chunk), split)
    return losses.swapaxes(0, 1).reshape(targets.shape), gradients.swapaxes(0, 1).reshape(
        hidden.shape
    )


def _split(chunks: int, x: Array) -> Array:
    return x.reshape(len(x), chunks, -1, *x.shape[2:]).swapaxes(0, 1)


def _backward(gradients: Array, weights: Array) -> tuple[Array, None, None]:
    return (weights[..., None] * gradients).astype(gradients.dtype), None, None


token_losses.defvjp(_with_gradients, _backward)
