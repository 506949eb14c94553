"""Low-rank updates to a frozen decoder's query and value projections (Hu et al., 2021)."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from deper_jax.models.linear import Linear
from deper_jax.models.vlm.decoder import Decoder


class LoRA(nnx.Module):
    """The trainable low-rank factors for every layer of a decoder."""

    def __init__(
        self, decoder: Decoder, *, rank: int, alpha: float, dropout: float, rngs: nnx.Rngs
    ) -> None:
        self.scale, self.dropout = alpha / rank, dropout
        self.query = _Factors(decoder.layers.query.weight.shape, rank, rngs)
        self.value = _Factors(decoder.layers.value.weight.shape, rank, rngs)

    def __call__(self, decoder: Decoder, key: Array | None = None) -> Decoder:
        """A decoder that shares the frozen weights and adds the updates. A `key` adds dropout."""
        updated = jax.tree.map(lambda weight: weight, decoder)
        for index, name in enumerate(("query", "value")):
            keys = None if key is None else jax.random.split(key, (2, decoder.config.layers))[index]
            frozen, factors = getattr(updated.layers, name), getattr(self, name)
            setattr(updated.layers, name, _Updated(frozen, factors, self.scale, self.dropout, keys))
        return updated


class _Factors(nnx.Module):
    def __init__(self, shape: tuple[int, ...], rank: int, rngs: nnx.Rngs) -> None:
        layers, out_width, width = shape
        uniform = jax.random.uniform(rngs.params(), (layers, width, rank), minval=-1)
        self.down = nnx.Param(uniform * width**-0.5)
        self.up = nnx.Param(jnp.zeros((layers, rank, out_width)))


class _Updated(nnx.Module):
    """A frozen linear layer plus its low-rank update.

    It is stacked like the layer that it wraps, so that the decoder's scan slices all of it.
    """

    def __init__(
        self, frozen: Linear, factors: _Factors, scale: float, rate: float, keys: Array | None
    ) -> None:
        self.frozen, self.factors, self.scale, self.rate = frozen, factors, scale, rate
        self.key = nnx.data(keys)

    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch out_width"]:
        kept = x
        if self.key is not None:
            kept = x * jax.random.bernoulli(self.key, 1 - self.rate, x.shape) / (1 - self.rate)
        update = kept @ self.factors.down[...] @ self.factors.up[...]
        return self.frozen(x) + (self.scale * update).astype(x.dtype)
