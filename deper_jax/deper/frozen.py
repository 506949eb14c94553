"""Loads the frozen backbone and image encoder, and caches the features that they compute."""

import contextlib
import dataclasses
import functools
import queue
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import jax
import numpy as np
from jaxtyping import Float

from deper_jax.data.images import Picture, open_image
from deper_jax.models.encoders.encoder import ImageEncoder
from deper_jax.models.team import Item, Result, Team
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.describing import read_picture
from deper_jax.models.vlm.vision import ImageTokens
from deper_jax.storage.compilations import cache_compilations
from deper_jax.storage.features import Arrays, FeatureCache
from deper_jax.storage.run import Run
from deper_jax.training.mesh import Mesh
from deper_jax.training.team import MeshTeam


class FrozenModels:
    """The pretrained backbone and image encoder, which give a picture's features.

    The image encoder is loaded when first needed, since describing does without it.

    Args:
        team: The hosts whose devices hold the backbone's language model.
        devices: This host's devices. The vision tower and the image encoder lie on the first, and
            are copied to another when that is busy. A single device takes two pictures at a time.
    """

    def __init__(
        self,
        backbone: Backbone,
        load_encoder: Callable[[], ImageEncoder],
        cache: FeatureCache,
        team: Team | None = None,
        devices: Sequence[Any] = (None,),
    ) -> None:
        self.backbone, self._load_encoder, self._cache = backbone, load_encoder, cache
        self._identity = functools.cache(lambda part: getattr(self, part).identity)
        self.team, self._devices = team or Team(), devices
        self._copy_on = functools.cache(self._copy)
        self._idle: queue.PriorityQueue[int] = queue.PriorityQueue()
        for index in [*range(len(devices))] * (2 if len(devices) == 1 else 1):
            self._idle.put(index)

    @classmethod
    def load(
        cls, config: Any, run: Run | None = None, disk_gb: float = 0.0, *, all_hosts: bool = False
    ) -> Self:
        """Loads the models that `config` names. A `run` must have been trained with them.

        Features are kept on disk only within `disk_gb`, which is for training and evaluation. With
        `all_hosts`, which must then work together, the language model lies on all of their devices.
        """
        cache_compilations()
        mesh = Mesh.nearest(config.mesh, jax.devices() if all_hosts else jax.local_devices())
        find, dtype = run.find_model if run else lambda _, name: name, config.backbone.dtype
        backbone = Backbone.load(
            find("backbone", config.backbone.name),
            dtype=dtype,
            max_pixels=config.backbone.max_pixels,
            mesh=mesh.grid,
        )
        backbone.decoder.remat = config.mesh.remat

        def load_encoder() -> ImageEncoder:
            return ImageEncoder.load(
                find("encoder", config.encoder.name), config.encoder.size, dtype
            )

        team = MeshTeam(mesh) if all_hosts and mesh.size > 1 else None
        cache = FeatureCache(disk_gb, concurrent=True)
        return cls(backbone, load_encoder, cache, team, mesh.local)

    @functools.cached_property
    def encoder(self) -> ImageEncoder:
        return self._load_encoder()

    def image_tokens(self, picture: Picture) -> ImageTokens:
        """Returns the picture's tokens from the backbone's vision tower."""

        def encode() -> Arrays:
            with self._on_idle_device("backbone") as backbone:
                return read_picture(backbone, picture)._asdict()

        return ImageTokens(**self._cache.get(self._identity("backbone"), picture, encode))

    def patches(self, picture: Picture) -> Float[np.ndarray, "rows columns width"]:
        """Returns the picture's patch features from the image encoder, which DEPER reads."""

        def encode() -> Arrays:
            with self._on_idle_device("encoder") as encoder:
                return {"patches": encoder(open_image(picture))}

        return self._cache.get(self._identity("encoder"), picture, encode)["patches"]

    def map(self, read: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Calls a function that reads pictures on each item, with a thread for each device."""
        if len(self._devices) == 1:
            return list(map(read, items))
        with ThreadPoolExecutor(len(self._devices)) as threads:
            return list(threads.map(read, items))

    @contextlib.contextmanager
    def _on_idle_device(self, part: str) -> Iterator[Any]:
        index = self._idle.get()
        try:
            yield self._copy_on(part, index) if index else getattr(self, part)
        finally:
            self._idle.put(index)

    def _copy(self, part: str, index: int) -> Any:
        put = functools.partial(jax.device_put, device=self._devices[index])
        if part == "encoder":
            return dataclasses.replace(self.encoder, model=put(self.encoder.model))
        vision: Any = self.backbone.vision
        moved = dataclasses.replace(vision, tower=put(vision.tower))
        return dataclasses.replace(self.backbone, vision=moved)
