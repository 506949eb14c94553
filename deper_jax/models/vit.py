"""The pre-norm transformer block of the frozen vision models."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax.nn.initializers import zeros
from jaxtyping import Array, Float

from deper_jax.errors import unknown
from deper_jax.models.attention import attend_to_all
from deper_jax.models.linear import Linear
from deper_jax.models.stack import scan

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": lambda x: jax.nn.gelu(x, approximate=False),
    "gelu_pytorch_tanh": lambda x: jax.nn.gelu(x, approximate=True),
    "quick_gelu": lambda x: x * jax.nn.sigmoid(1.702 * x),
}


def activation(name: str) -> Callable[[Array], Array]:
    """Returns the activation function that a `transformers` config names."""
    if name not in _ACTIVATIONS:
        raise unknown("activation", name, _ACTIVATIONS)
    return _ACTIVATIONS[name]


@dataclasses.dataclass(frozen=True)
class ViTConfig:
    """A vision transformer's sizes. `layer_scale` gives each residual branch a learned gain."""

    width: int
    mlp_width: int
    layers: int
    heads: int
    patch_size: int
    image_size: int
    activation: str
    norm_eps: float
    layer_scale: bool = False


class LayerNorm(nnx.LayerNorm):
    """A layer norm that takes its statistics in float32 and in two passes.

    Vision models need that, as they have outlying features.
    """

    def __init__(self, width: int, eps: float, rngs: nnx.Rngs) -> None:
        super().__init__(width, epsilon=eps, use_fast_variance=False, rngs=rngs)


def patch_embedding(config: ViTConfig, rngs: nnx.Rngs) -> nnx.Conv:
    patch = (config.patch_size, config.patch_size)
    return nnx.Conv(3, config.width, patch, patch, padding="VALID", kernel_init=zeros, rngs=rngs)


class TransformerBlock(nnx.Module):
    """Self-attention and a two-layer network, each behind a norm and a residual connection."""

    def __init__(self, config: ViTConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        width = config.width
        self.attention_norm = LayerNorm(width, config.norm_eps, rngs)
        self.query = Linear(width, width)
        self.key = Linear(width, width)
        self.value = Linear(width, width)
        self.output = Linear(width, width)
        self.mlp_norm = LayerNorm(width, config.norm_eps, rngs)
        self.activation = activation(config.activation)
        self.up = Linear(width, config.mlp_width)
        self.down = Linear(config.mlp_width, width)
        self.attention_gain = nnx.Param(jnp.ones(width)) if config.layer_scale else 1
        self.mlp_gain = nnx.Param(jnp.ones(width)) if config.layer_scale else 1

    def __call__(self, x: Float[Array, "patches width"]) -> Float[Array, "patches width"]:
        x += self.attend(self.attention_norm(x)) * self.attention_gain
        hidden = self.activation(self.up(self.mlp_norm(x)))
        return x + self.down(hidden) * self.mlp_gain

    def attend(self, x: Float[Array, "patches width"]) -> Float[Array, "patches width"]:
        q, k, v = (
            project(x).reshape(len(x), self.config.heads, -1)
            for project in (self.query, self.key, self.value)
        )
        return self.output(attend_to_all(q, k, v).reshape(x.shape))


def run_blocks(
    blocks: TransformerBlock, x: Float[Array, "patches width"]
) -> Float[Array, "patches width"]:
    """Runs a stack of blocks in turn."""
    return scan(lambda x, block, _: (block(x), None), x, blocks)[0]
