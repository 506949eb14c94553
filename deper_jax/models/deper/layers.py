"""The post-norm transformer parts that DEPER is made of."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float

from deper_jax.models.deper.config import DeperConfig
from deper_jax.models.dropout import Dropout


class Tokens(NamedTuple):
    """A batch of sequences of vectors, with a mask that is False for padding."""

    x: Float[Array, "batch tokens width"]
    mask: Bool[Array, "batch tokens"]

    @classmethod
    def unmasked(cls, x: Float[Array, "batch tokens width"]) -> "Tokens":
        return cls(x, jnp.ones(x.shape[:-1], bool))


def join(*parts: Tokens | None) -> Tokens:
    """Concatenates the sequences that are not None, which the paper writes as [A; B]."""
    present = [part for part in parts if part is not None]
    return jax.tree.map(lambda *arrays: jnp.concatenate(arrays, axis=1), *present)


class Attention(nnx.Module):
    """Multi-head attention from `x` to a masked context."""

    def __init__(self, config: DeperConfig, rngs: nnx.Rngs) -> None:
        self.heads = config.heads
        self.query = nnx.Linear(config.width, config.width, rngs=rngs)
        self.key = nnx.Linear(config.width, config.width, use_bias=False, rngs=rngs)
        self.value = nnx.Linear(config.width, config.width, rngs=rngs)
        self.output = nnx.Linear(config.width, config.width, rngs=rngs)

    def __call__(
        self, x: Float[Array, "batch queries width"], context: Tokens
    ) -> Float[Array, "batch queries width"]:
        q, k, v = (
            y.reshape(*y.shape[:-1], self.heads, -1)
            for y in (self.query(x), self.key(context.x), self.value(context.x))
        )
        mixed = jax.nn.dot_product_attention(q, k, v, mask=context.mask[:, None, None])
        return self.output(mixed.reshape(x.shape))


class FeedForward(nnx.Module):
    """A two-layer network with a GELU between the layers."""

    def __init__(self, config: DeperConfig, rngs: nnx.Rngs) -> None:
        self.up = nnx.Linear(config.width, config.ffn_width, rngs=rngs)
        self.output = nnx.Linear(config.ffn_width, config.width, rngs=rngs)

    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch width"]:
        return self.output(jax.nn.gelu(self.up(x)))


class Residual(nnx.Module):
    """A post-norm residual connection: norm(x + dropout(layer(x, context))).

    The layer's output starts small. At the usual scale it buries each word under the image and
    the other words, and a small study is memorised before they are dug out again.
    """

    def __init__(
        self, layer: type[Attention | FeedForward], config: DeperConfig, rngs: nnx.Rngs
    ) -> None:
        self.layer = layer(config, rngs)
        self.layer.output.kernel[...] *= 0.02
        self.norm = nnx.LayerNorm(config.width, rngs=rngs)

    def __call__(self, x: Array, *context: Tokens, drop: Dropout) -> Array:
        return self.norm(x + drop(self.layer(x, *context)))


class Readout(nnx.Module):
    """Learned queries attend to a sequence; a norm and a two-layer network follow.

    The queries start small, so that this starts as the sequence's mean.
    """

    def __init__(self, queries: int, config: DeperConfig, rngs: nnx.Rngs) -> None:
        self.queries = nnx.Param(0.02 * rngs.params.normal((queries, config.width)))
        self.attention = Attention(config, rngs)
        self.norm = nnx.LayerNorm(config.width, rngs=rngs)
        self.network = FeedForward(config, rngs)

    def __call__(self, z: Tokens, drop: Dropout) -> Float[Array, "batch queries width"]:
        queries = jnp.broadcast_to(self.queries[...], (len(z.x), *self.queries.shape))
        return self.network(drop(self.norm(self.attention(queries, z))))


def sinusoid(value: Float[Array, "*batch"], width: int) -> Float[Array, "*batch width"]:
    """Encodes each value as sines and cosines, like a transformer's position encoding."""
    angles = value[..., None] * 10_000 ** -np.linspace(0, 1, width // 2, False, dtype=np.float32)
    return jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], axis=-1)


def masked_mean(values: Float[Array, "*batch"], mask: Bool[Array, "*batch"]) -> Float[Array, ""]:
    """Returns the mean of the values under the mask, or 0 if there are none."""
    return jnp.where(mask, values, 0).sum() / jnp.maximum(mask.sum(), 1)
