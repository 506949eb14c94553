"""The two frozen models, behind the feature cache."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float
from PIL import Image

from deper_jax.data.images import ImageError, Picture, open_image
from deper_jax.errors import DeperError
from deper_jax.models.encoders.encoder import ImageEncoder
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.vision import ImageTokens
from deper_jax.storage.features import Arrays, FeatureCache


class FrozenModels:
    """The image encoder is loaded when first needed, since describing does without it."""

    def __init__(
        self, backbone: Backbone, load_encoder: Callable[[], ImageEncoder], cache: FeatureCache
    ) -> None:
        self.backbone, self._load_encoder, self._cache = backbone, load_encoder, cache
        self._identity = functools.cache(lambda part: getattr(self, part).identity)

    @functools.cached_property
    def encoder(self) -> ImageEncoder:
        return self._load_encoder()

    def image_tokens(self, picture: Picture) -> ImageTokens:
        """The picture as the backbone reads it."""
        arrays = self._features("backbone", picture, lambda: see(self.backbone, picture)._asdict())
        return ImageTokens(**arrays)

    def patches(self, picture: Picture) -> Float[np.ndarray, "rows columns width"]:
        """The picture as DEPER reads it."""

        def encode() -> Arrays:
            return {"patches": self.encoder(open_image(picture))}

        return self._features("encoder", picture, encode)["patches"]

    def _features(self, part: str, picture: Picture, compute: Callable[[], Arrays]) -> Arrays:
        return cached(self._cache, self._identity(part), picture, compute)


def cached(
    cache: FeatureCache, model: Any, picture: Picture, compute: Callable[[], Arrays]
) -> Arrays:
    """Only what is computed from a file is kept."""
    if isinstance(picture, Image.Image) or not _readable(picture):
        return compute()
    return cache.get(model, Path(picture), compute)


def _readable(path: str | os.PathLike[str]) -> bool:
    """Any other is left to `open_image`, which says what is wrong with it."""
    return Path(path).is_file() and os.access(path, os.R_OK)


def see(backbone: Backbone, picture: Picture) -> ImageTokens:
    """Raises an ImageError for a picture that is damaged, or of a shape that the model refuses."""
    image = open_image(picture)
    try:
        return backbone.vision(image)
    except DeperError as error:
        name = "Image" if isinstance(picture, Image.Image) else picture
        raise ImageError(name, str(error).removesuffix(".")) from error
