"""DINOv2 (Oquab et al., 2023)."""

import functools

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from deper_jax.errors import DeperError
from deper_jax.models import vit
from deper_jax.models.hub import Pretrained
from deper_jax.models.stack import stack
from deper_jax.models.weights import load_weights

_NAMES = {
    "patches": "embeddings.patch_embeddings.projection",
    "class_token": "embeddings.cls_token",
    "positions": "embeddings.position_embeddings",
    "blocks.attention_norm": "encoder.layer.{}.norm1",
    "blocks.query": "encoder.layer.{}.attention.attention.query",
    "blocks.key": "encoder.layer.{}.attention.attention.key",
    "blocks.value": "encoder.layer.{}.attention.attention.value",
    "blocks.output": "encoder.layer.{}.attention.output.dense",
    "blocks.attention_gain": "encoder.layer.{}.layer_scale1.lambda1",
    "blocks.mlp_norm": "encoder.layer.{}.norm2",
    "blocks.up": "encoder.layer.{}.mlp.fc1",
    "blocks.down": "encoder.layer.{}.mlp.fc2",
    "blocks.mlp_gain": "encoder.layer.{}.layer_scale2.lambda1",
    "norm": "layernorm",
}


class DINOv2(nnx.Module):
    """A vision transformer that maps one image's pixels to a grid of patch features."""

    def __init__(self, config: vit.ViTConfig, rngs: nnx.Rngs) -> None:
        self.width = config.width
        self.stride = config.patch_size
        self.side = config.image_size // config.patch_size
        self.patches = vit.patch_embedding(config, rngs)
        self.class_token = nnx.Param(jnp.zeros((1, 1, config.width)))
        self.positions = nnx.Param(jnp.zeros((1, 1 + self.side**2, config.width)))
        self.blocks = stack(functools.partial(vit.TransformerBlock, config), config.layers, rngs)
        self.norm = vit.LayerNorm(config.width, config.norm_eps, rngs)

    @classmethod
    def load(cls, pretrained: Pretrained, dtype: DTypeLike) -> "DINOv2":
        source = pretrained.config
        if source.use_swiglu_ffn:
            raise DeperError(f"{pretrained.source} uses SwiGLU. Take a smaller DINOv2.")
        config = vit.ViTConfig(
            width=source.hidden_size,
            mlp_width=int(source.hidden_size * source.mlp_ratio),
            layers=source.num_hidden_layers,
            heads=source.num_attention_heads,
            patch_size=source.patch_size,
            image_size=source.image_size,
            activation=source.hidden_act,
            norm_eps=source.layer_norm_eps,
            layer_scale=True,
        )
        return load_weights(functools.partial(cls, config), pretrained, _NAMES, dtype)

    def __call__(self, pixels: Float[Array, "y x 3"]) -> Float[Array, "rows columns width"]:
        patches = self.patches(pixels)
        rows, columns, width = patches.shape
        positions = jnp.einsum(
            "ri,cj,ijd->rcd",
            _bicubic(self.side, rows),
            _bicubic(self.side, columns),
            self.positions[0, 1:].reshape(self.side, self.side, width),
        )
        patches += positions.astype(patches.dtype)
        first = self.class_token[0] + self.positions[0, :1]
        x = vit.run_blocks(self.blocks, jnp.concatenate([first, patches.reshape(-1, width)]))
        return self.norm(x)[1:].reshape(patches.shape)


def _bicubic(old: int, new: int, a: float = -0.75) -> Float[np.ndarray, "new old"]:
    """PyTorch's bicubic resampling as a matrix. `jax.image.resize` has another kernel and edge."""
    centres = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int) + np.arange(-1, 3)
    d = np.abs(centres - taps)
    weights = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, (((d - 5) * d + 8) * d - 4) * a)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), weights)
    return matrix
