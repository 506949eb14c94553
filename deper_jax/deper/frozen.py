"""Loads the frozen backbone and image encoder, and caches the features that they compute."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from jaxtyping import Float

from deper_jax.data.images import Picture, open_image
from deper_jax.models.encoders.encoder import ImageEncoder
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.describing import read_picture
from deper_jax.models.vlm.vision import ImageTokens
from deper_jax.storage.compilations import cache_compilations
from deper_jax.storage.features import Arrays, FeatureCache
from deper_jax.storage.run import Run
from deper_jax.training.mesh import Mesh


class FrozenModels:
    """The pretrained backbone and image encoder, which give a picture's features.

    The image encoder is loaded when first needed, since describing does without it.
    """

    def __init__(
        self, backbone: Backbone, load_encoder: Callable[[], ImageEncoder], cache: FeatureCache
    ) -> None:
        self.backbone, self._load_encoder, self._cache = backbone, load_encoder, cache
        self._identity = functools.cache(lambda part: getattr(self, part).identity)

    @classmethod
    def load(cls, config: Any, run: Run | None = None, disk_gb: float = 0.0) -> Self:
        """Loads the models that `config` names. A `run` must have been trained with them.

        Features are kept on disk only within `disk_gb`, which is for training and evaluation.
        """
        cache_compilations()
        find, dtype = run.find_model if run else lambda _, name: name, config.backbone.dtype
        backbone = Backbone.load(
            find("backbone", config.backbone.name),
            dtype=dtype,
            max_pixels=config.backbone.max_pixels,
            mesh=Mesh.of_host(config.mesh).grid,
        )
        backbone.decoder.remat = config.mesh.remat

        def load_encoder() -> ImageEncoder:
            return ImageEncoder.load(
                find("encoder", config.encoder.name), config.encoder.size, dtype
            )

        return cls(backbone, load_encoder, FeatureCache(disk_gb))

    @functools.cached_property
    def encoder(self) -> ImageEncoder:
        return self._load_encoder()

    def image_tokens(self, picture: Picture) -> ImageTokens:
        """Returns the picture's tokens from the backbone's vision tower."""

        def encode() -> Arrays:
            return read_picture(self.backbone, picture)._asdict()

        return ImageTokens(**self._cache.get(self._identity("backbone"), picture, encode))

    def patches(self, picture: Picture) -> Float[np.ndarray, "rows columns width"]:
        """Returns the picture's patch features from the image encoder, which DEPER reads."""

        def encode() -> Arrays:
            return {"patches": self.encoder(open_image(picture))}

        return self._cache.get(self._identity("encoder"), picture, encode)["patches"]
