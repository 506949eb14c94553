"""Finds a picture's regions and computes its features, through the feature cache."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from deper_jax.data.coco.bottom_up import FeatureFile
from deper_jax.data.coco.photos import Regions
from deper_jax.data.images import Picture, open_image
from deper_jax.errors import DeperError
from deper_jax.gaze.variant import Variant
from deper_jax.models.encoders.encoder import square_pixels
from deper_jax.models.encoders.resnet import ResNet, ResNetStage
from deper_jax.models.gaze.regions import RegionInputs, Scene, pool
from deper_jax.models.hub import Pretrained
from deper_jax.storage.features import Arrays, FeatureCache
from deper_jax.storage.run import Run

_POOLED_IN_MEMORY = 4096


@dataclasses.dataclass(frozen=True, eq=False)
class View:
    """A picture with its regions. `id` finds it in a feature file."""

    picture: Picture | None
    id: str
    regions: Regions


class FeatureExtractor:
    """Gives a picture's regions and features, from pretrained models or from a feature file.

    The ResNet and the detector are loaded when first needed. With a `run`, they must be those that
    it was trained with. Features are kept on disk only within `disk_gb`, which is for training and
    evaluation.
    """

    def __init__(
        self,
        config: Any,
        labels: Sequence[str],
        file: FeatureFile | None,
        run: Run | None = None,
        disk_gb: float = 0.0,
    ) -> None:
        self.config, self.labels, self.file, self._run = config, labels, file, run
        self.variant = Variant(config)
        self._ids = {label: index for index, label in enumerate(labels, 1)}
        self._cache = FeatureCache(disk_gb)
        self._pooled = functools.lru_cache(_POOLED_IN_MEMORY)(self._pool)
        self.pretrained = functools.cache(self._pretrained)

    @functools.cached_property
    def resnet(self) -> ResNet:
        resnet, size = ResNet.load(self.pretrained("encoder"), np.float32), self.config.encoder.size
        if size % resnet.stride:
            raise DeperError(f"encoder.size is {size}, and must be a multiple of {resnet.stride}.")
        return resnet

    @property
    def tuned_stage(self) -> ResNetStage | None:
        """The ResNet's last stage, where the captioner trains a copy of it."""
        return self.resnet.stages[-1] if self.variant.fine_tunes else None

    def widths(self) -> dict[str, int]:
        """Returns the widths of an image's features and of a region's."""
        image = self.file.width if self.file and not self.variant.uses_resnet else None
        image = image or self.pretrained("encoder").config.hidden_sizes[-1]
        return {"image_features": image, "region_features": self.file.width if self.file else image}

    def cached_bytes(self) -> int:
        """Estimates how many bytes of the cache one picture takes."""
        if not self.variant.uses_resnet:
            return 0
        widths = self.pretrained("encoder").config.hidden_sizes
        cells = (self.config.encoder.size >> len(widths) + 1) ** 2
        return 2 * cells * (widths[-1] + self.variant.fine_tunes * 4 * widths[-2])

    def detect(self, picture: Picture) -> Regions:
        """Finds the picture's regions with the detector, or takes them from the cache."""
        names = [label.partition(",")[0] for label in self.labels]
        limits = {
            "threshold": self.config.detector.threshold,
            "limit": self.config.data.max_regions,
        }

        def compute() -> Arrays:
            return self._detector.detect(open_image(picture), names, **limits)._asdict()

        identity = "detections", self._detector.identity, names, limits
        found = self._cache.get(identity, picture, compute)
        return Regions(found["boxes"], tuple(self.labels[index] for index in found["labels"]))

    def scene(self, view: View, *, regions: bool, grid: bool = False, tuned: bool = False) -> Scene:
        """Returns a picture's image vector, with its regions and its grid if they are asked for.

        `tuned` gives the grid that a fine-tuned last stage reads.
        """
        image, features = None, None
        if tuned and (self.file or not regions):  # The model computes the image's vector itself.
            image = np.zeros(0, np.float32)
        elif self.variant.uses_resnet:
            image, features = self._pooled(view)
        if self.file and (regions or image is None):
            features = self.file.features(view.id)[: self.config.data.max_regions]
            image = features.sum(axis=0) / max(1, len(features)) if image is None else image
        cells = self._grid(view, trunk=tuned) if grid or tuned else None
        return Scene(image, self._padded(view.regions, features) if regions else None, cells)

    @functools.cached_property
    def _detector(self) -> Any:
        from deper_jax.prepare.annotators.detector import Detector  # PyTorch comes with an extra.

        return Detector(self.pretrained("detector"))

    def _pretrained(self, part: str) -> Pretrained:
        name = self.config[part].name
        return Pretrained.find(self._run.find_model(part, name) if self._run else name)

    def _grid(self, view: View, trunk: bool = False) -> np.ndarray:
        picture, size = view.picture, self.config.encoder.size
        assert picture is not None

        def compute() -> Arrays:
            pixels = square_pixels(open_image(picture), size)
            return {"grid": np.asarray(_encode(self.resnet, pixels, trunk), np.float16)}

        identity = "resnet", self.pretrained("encoder").fingerprint, size, trunk
        return self._cache.get(identity, picture, compute)["grid"]

    def _pool(self, view: View) -> tuple[Any, Any]:
        boxes = view.regions.boxes[: 0 if self.file else self.config.data.max_regions]
        pooled = pool(self._grid(view), np.vstack([(0, 0, 1, 1), boxes]))
        return pooled[0], pooled[1:]

    def _padded(self, regions: Regions, features: Any) -> RegionInputs:
        limit = self.config.data.max_regions
        if len(features) != min(len(regions), limit):
            raise DeperError(f"{self.config.data.features} has other boxes than features.")
        labels = np.array([self._ids.get(label, 0) for label in regions.labels[:limit]], np.int32)
        real = RegionInputs(features, labels, regions.boxes[:limit], np.ones(len(labels), bool))
        return RegionInputs(*(padded(array, limit) for array in real))


def padded(array: np.ndarray, length: int) -> np.ndarray:
    """Pads the array's first axis with zeros, up to `length`."""
    result = np.zeros((length, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


@functools.partial(jax.jit, static_argnums=2)
def _encode(resnet: ResNet, pixels: Any, trunk: bool) -> Any:
    return resnet.trunk(pixels) if trunk else resnet(pixels)
