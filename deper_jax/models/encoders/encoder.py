"""A frozen image encoder with its preprocessing."""

import dataclasses
import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from PIL import Image

from deper_jax.errors import DeperError
from deper_jax.models.encoders.dinov2 import DINOv2
from deper_jax.models.encoders.dinov3 import DINOv3ConvNeXt
from deper_jax.models.hub import AccessError, Pretrained
from deper_jax.models.pixels import IMAGENET_DEVIATION, IMAGENET_MEAN, normalise
from deper_jax.models.precision import resolve_dtype

_MODELS: dict[str, Any] = {"dinov2": DINOv2, "dinov3_convnext": DINOv3ConvNeXt}


@dataclasses.dataclass(frozen=True)
class ImageEncoder:
    """Turns a picture into a grid of patch features with a frozen, pretrained model.

    `model` has a `width` and a `stride`, and maps pixels to a grid of patch tokens.
    """

    pretrained: Pretrained
    model: Any
    size: int
    dtype: np.dtype

    @classmethod
    def load(
        cls, name: str | os.PathLike[str] | Pretrained, size: int, dtype: str = "auto"
    ) -> "ImageEncoder":
        """Loads a DINOv2 or a DINOv3 ConvNeXt, which will read pictures at `size` pixels a side."""
        try:
            pretrained = Pretrained.find(name)
        except AccessError as error:
            switch = "--config.encoder.name=facebook/dinov2-small"
            raise AccessError(f"{error} Or switch to an open encoder: {switch}") from error
        kind = pretrained.config.model_type
        if kind not in _MODELS:
            raise DeperError(f"{name} is a {kind} model. Image encoders: {', '.join(_MODELS)}.")
        model = _MODELS[kind].load(pretrained, resolve_dtype(dtype))
        if size < model.stride or size % model.stride:
            raise DeperError(f"encoder.size is {size}; {name} needs a multiple of {model.stride}.")
        return cls(pretrained, model, size, resolve_dtype(dtype))

    @property
    def identity(self) -> list[Any]:
        """All that decides an image's features, but for the image."""
        settings = self.pretrained.read_json("config.json")
        return [self.pretrained.fingerprint, settings, self.size, self.dtype.name]

    def __call__(self, image: Image.Image) -> Float[np.ndarray, "rows columns width"]:
        pixels = jnp.asarray(square_pixels(image, self.size), self.dtype)
        return np.asarray(_encode(self.model, pixels))


def square_pixels(image: Image.Image, size: int) -> Float[np.ndarray, "size size 3"]:
    """Resizes an image to a square, and normalises it by ImageNet's statistics.

    It is squeezed and never cropped, so that fractions of the image are fractions of the grid.
    """
    square = image.resize((size, size), Image.Resampling.BICUBIC)
    return normalise(square, IMAGENET_MEAN, IMAGENET_DEVIATION)


@jax.jit
def _encode(model: Any, pixels: Float[Array, "y x 3"]) -> Float[Array, "rows columns width"]:
    return model(pixels)
