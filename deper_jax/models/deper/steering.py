"""Our addition to the paper: the subject embedding reaches every layer of the backbone.

A small backbone takes little of a person's manner from one soft token. Shifts begin where the
subject token does, so everyone still shares the work on what comes before it.
"""

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from deper_jax.models.dropout import Dropout
from deper_jax.models.vlm.decoder import DecoderConfig


class Steering(nnx.Module):
    """A shift of each layer's input: one part for everyone, and one that is linear in z_s."""

    def __init__(self, width: int, decoder: DecoderConfig, dropout: float, rngs: nnx.Rngs) -> None:
        self.dropout = dropout
        self.shared = nnx.Param(jnp.zeros((decoder.layers, decoder.width)))
        self.linear = nnx.Linear(
            width, self.shared.size, use_bias=False, kernel_init=nnx.initializers.zeros, rngs=rngs
        )

    def __call__(
        self, z_s: Float[Array, "*batch subject_tokens width"], key: Array | None = None
    ) -> Float[Array, "*batch layers word_width"]:
        """Returns each layer's shift for an embedding. A `key` turns dropout on."""
        own = self.linear(Dropout(self.dropout, key)(z_s.mean(-2)))
        return self.shared[...] + own.reshape(*own.shape[:-1], *self.shared.shape)
