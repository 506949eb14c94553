"""DINOv3's ConvNeXt (Siméoni et al., 2025)."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from deper_jax.models import vit
from deper_jax.models.hub import Pretrained
from deper_jax.models.stack import stack
from deper_jax.models.weights import find_scope, load_weights

_BLOCK_NAMES = {
    "depthwise": "depthwise_conv",
    "norm": "layer_norm",
    "up": "pointwise_conv1",
    "down": "pointwise_conv2",
    "gain": "gamma",
}


@dataclasses.dataclass(frozen=True)
class ConvNeXtConfig:
    """A ConvNeXt's sizes, with one width and one depth for each stage."""

    widths: tuple[int, ...]
    depths: tuple[int, ...]
    activation: str
    norm_eps: float


class ConvNextBlock(nnx.Module):
    """A residual block of a depthwise convolution and a two-layer network."""

    def __init__(self, config: ConvNeXtConfig, width: int, rngs: nnx.Rngs) -> None:
        self.depthwise = nnx.Conv(width, width, (7, 7), feature_group_count=width, rngs=rngs)
        self.norm = vit.LayerNorm(width, config.norm_eps, rngs)
        self.up = nnx.Linear(width, 4 * width, rngs=rngs)
        self.activation = vit.activation(config.activation)
        self.down = nnx.Linear(4 * width, width, rngs=rngs)
        self.gain = nnx.Param(jnp.ones(width))

    def __call__(self, x: Float[Array, "y x width"]) -> Float[Array, "y x width"]:
        return x + self.down(self.activation(self.up(self.norm(self.depthwise(x))))) * self.gain


class ConvNextStage(nnx.Module):
    """A downsampling layer, followed by a stack of blocks.

    The first stage cuts patches and then normalises. The others normalise and then halve.
    """

    def __init__(self, config: ConvNeXtConfig, index: int, rngs: nnx.Rngs) -> None:
        self.first = index == 0
        before, width = (3, *config.widths)[index : index + 2]
        window = (4, 4) if self.first else (2, 2)
        self.shrink = nnx.Conv(before, width, window, window, padding="VALID", rngs=rngs)
        self.norm = vit.LayerNorm(width if self.first else before, config.norm_eps, rngs)
        self.blocks = stack(
            functools.partial(ConvNextBlock, config, width), config.depths[index], rngs
        )

    def __call__(self, x: Float[Array, "y x before"]) -> Float[Array, "rows columns width"]:
        x = self.norm(self.shrink(x)) if self.first else self.shrink(self.norm(x))
        return jax.lax.scan(lambda x, block: (block(x), None), x, self.blocks)[0]


class DINOv3ConvNeXt(nnx.Module):
    """A ConvNeXt that maps one image's pixels to a grid of patch features."""

    def __init__(self, config: ConvNeXtConfig, rngs: nnx.Rngs) -> None:
        self.width = config.widths[-1]
        self.stride = 2 ** (len(config.widths) + 1)
        self.stages = nnx.List(
            ConvNextStage(config, index, rngs) for index in range(len(config.widths))
        )
        self.norm = vit.LayerNorm(self.width, config.norm_eps, rngs)

    @classmethod
    def load(cls, pretrained: Pretrained, dtype: DTypeLike) -> "DINOv3ConvNeXt":
        source = pretrained.config
        config = ConvNeXtConfig(
            widths=tuple(source.hidden_sizes),
            depths=tuple(source.depths),
            activation=source.hidden_act,
            norm_eps=source.layer_norm_eps,
        )
        scope = find_scope(pretrained, "model.stages", "stages")
        names = {"norm": "layer_norm"}
        for index in range(len(config.widths)):
            ours, theirs = f"stages.{index}", f"{scope}.{index}"
            for place, layer in enumerate(("norm", "shrink") if index else ("shrink", "norm")):
                names[f"{ours}.{layer}"] = f"{theirs}.downsample_layers.{place}"
            for layer, name in _BLOCK_NAMES.items():
                names[f"{ours}.blocks.{layer}"] = f"{theirs}.layers.{{}}.{name}"
        return load_weights(functools.partial(cls, config), pretrained, names, dtype)

    def __call__(self, pixels: Float[Array, "y x 3"]) -> Float[Array, "rows columns width"]:
        x = pixels
        for stage in self.stages:
            x = stage(x)
        return self.norm(x)
