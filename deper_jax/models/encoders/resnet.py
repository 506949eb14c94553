"""ResNet-50 and ResNet-101 (He et al., 2016), with their batch statistics held fixed."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from deper_jax.errors import DeperError
from deper_jax.models.hub import Pretrained
from deper_jax.models.weights import has_tensor, load_weights

_REDUCTION = 4
_NORM_NAMES = {"scale": "weight", "bias": "bias", "mean": "running_mean", "variance": "running_var"}


@dataclasses.dataclass(frozen=True)
class ResNetConfig:
    """The width and the depth of each stage. `widths` begins with the stem's."""

    widths: tuple[int, ...]
    depths: tuple[int, ...]

    @classmethod
    def of(cls, pretrained: Pretrained) -> "ResNetConfig":
        source = pretrained.config
        usual = source.model_type == "resnet" and source.layer_type == "bottleneck"
        if not usual or source.downsample_in_first_stage or source.downsample_in_bottleneck:
            raise DeperError(
                f"{pretrained.source} is not a ResNet of the kind of microsoft/resnet-50 and "
                "microsoft/resnet-101."
            )
        return cls((source.embedding_size, *source.hidden_sizes), tuple(source.depths))


class ConvNorm(nnx.Module):
    """A convolution, followed by batch normalisation with fixed statistics."""

    def __init__(self, before: int, width: int, side: int, stride: int, rngs: nnx.Rngs) -> None:
        self.conv = nnx.Conv(
            before, width, (side, side), stride, padding=side // 2, use_bias=False, rngs=rngs
        )
        self.scale, self.bias = nnx.Param(jnp.ones(width)), nnx.Param(jnp.zeros(width))
        self.mean, self.variance = nnx.Param(jnp.zeros(width)), nnx.Param(jnp.ones(width))

    def __call__(self, x: Float[Array, "y x before"]) -> Float[Array, "rows columns width"]:
        mean, variance = jax.lax.stop_gradient((self.mean[...], self.variance[...]))
        return (self.conv(x) - mean) * (self.scale * jax.lax.rsqrt(variance + 1e-5)) + self.bias


class Bottleneck(nnx.Module):
    """The residual branch of a block."""

    def __init__(self, before: int, width: int, stride: int, rngs: nnx.Rngs) -> None:
        self.narrow = ConvNorm(before, width // _REDUCTION, 1, 1, rngs)
        self.middle = ConvNorm(width // _REDUCTION, width // _REDUCTION, 3, stride, rngs)
        self.widen = ConvNorm(width // _REDUCTION, width, 1, 1, rngs)

    def __call__(self, x: Float[Array, "y x before"]) -> Float[Array, "rows columns width"]:
        return self.widen(nnx.relu(self.middle(nnx.relu(self.narrow(x)))))


class ResNetStage(nnx.Module):
    """A run of bottleneck blocks. In all stages but the first, it halves the resolution."""

    def __init__(self, config: ResNetConfig, index: int, rngs: nnx.Rngs) -> None:
        (before, width), stride = config.widths[index : index + 2], 2 if index else 1
        self.shortcut = ConvNorm(before, width, 1, stride, rngs)
        rest = (Bottleneck(width, width, 1, rngs) for _ in range(config.depths[index] - 1))
        self.blocks = nnx.List([Bottleneck(before, width, stride, rngs), *rest])

    def __call__(self, x: Float[Array, "y x before"]) -> Float[Array, "rows columns width"]:
        for index, block in enumerate(self.blocks):
            x = nnx.relu((x if index else self.shortcut(x)) + block(x))
        return x


class ResNet(nnx.Module):
    """A ResNet without its classifier, which maps one image's pixels to a grid of features."""

    def __init__(self, config: ResNetConfig, rngs: nnx.Rngs) -> None:
        self.width = config.widths[-1]
        self.stride = 2 ** (len(config.depths) + 1)
        self.stem = ConvNorm(3, config.widths[0], 7, 2, rngs)
        self.stages = nnx.List(
            ResNetStage(config, index, rngs) for index in range(len(config.depths))
        )

    @classmethod
    def load(cls, pretrained: Pretrained, dtype: DTypeLike) -> "ResNet":
        config = ResNetConfig.of(pretrained)
        stem = "embedder.embedder"
        scope = "resnet." if has_tensor(pretrained, f"resnet.{stem}.convolution.weight") else ""
        layers = {"stem": stem}
        for index, depth in enumerate(config.depths):
            ours, theirs = f"stages.{index}", f"encoder.stages.{index}.layers"
            layers[f"{ours}.shortcut"] = f"{theirs}.0.shortcut"
            for block in range(depth):
                for place, part in enumerate(("narrow", "middle", "widen")):
                    layers[f"{ours}.blocks.{block}.{part}"] = f"{theirs}.{block}.layer.{place}"
        names: dict[str, str] = {}
        for ours, theirs in layers.items():
            names[f"{ours}.conv"] = f"{scope}{theirs}.convolution"
            for leaf, name in _NORM_NAMES.items():
                names[f"{ours}.{leaf}"] = f"{scope}{theirs}.normalization.{name}"
        return load_weights(functools.partial(cls, config), pretrained, names, dtype)

    def trunk(self, pixels: Float[Array, "y x 3"]) -> Float[Array, "rows columns before"]:
        """Runs all but the last stage, and returns that stage's input."""
        x = nnx.max_pool(nnx.relu(self.stem(pixels)), (3, 3), (2, 2), ((1, 1), (1, 1)))
        for stage in self.stages[:-1]:
            x = stage(x)
        return x

    def __call__(self, pixels: Float[Array, "y x 3"]) -> Float[Array, "rows columns width"]:
        return self.stages[-1](self.trunk(pixels))
