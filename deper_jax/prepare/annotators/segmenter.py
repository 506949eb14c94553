"""SAM2: the object under a point."""

import os
from typing import Any, Self

import numpy as np
import transformers
from jaxtyping import Bool, Float
from PIL import Image
from scipy import ndimage

from deper_jax.models.hub import Pretrained
from deper_jax.prepare.annotators.network import Network

SAM2 = "facebook/sam2.1-hiera-tiny"

_SPECK = 0.1  # Of the area of a mask's largest part.
_POINTS_AT_ONCE = {"cpu": 4, "cuda": 64}


class Segmenter:
    """Finds the box of the object under each fixation, by running SAM2 in PyTorch."""

    def __init__(self, files: Pretrained) -> None:
        self._network = Network(files, transformers.Sam2Model, ["sam2", "sam2_video"])

    @classmethod
    def load(cls, name: str | os.PathLike[str] = SAM2) -> Self:
        return cls(Pretrained.find(name))

    @property
    def identity(self) -> list[Any]:
        return [*self._network.identity, _SPECK]

    def boxes_at(
        self, image: Image.Image, points: Float[np.ndarray, "n 2"]
    ) -> tuple[Float[np.ndarray, "n 4"], Float[np.ndarray, " n"]]:
        """The box of the mask that SAM2 rates best at each (x, y), and that rating.

        Coordinates are fractions. The image is embedded once for all points.
        """
        network, model = self._network, self._network.model
        side = model.config.prompt_encoder_config.image_size
        embeddings = model.get_image_embeddings(network.pixels(image, (side, side)))
        boxes, ratings = np.zeros((len(points), 4), np.float32), np.zeros(len(points), np.float32)
        step = _POINTS_AT_ONCE[network.device.type]
        for start in range(0, len(points), step):
            prompts = network.tensor(points[start : start + step] * side).float()[None, :, None]
            output = model(image_embeddings=embeddings, input_points=prompts)
            masks, rated = (output.pred_masks[0] > 0).cpu().numpy(), output.iou_scores[0].cpu()
            for i, (choices, scores) in enumerate(zip(masks, rated.numpy(), strict=True), start):
                boxes[i], ratings[i] = box_of(choices[scores.argmax()], points[i]), scores.max()
        return boxes, ratings


def box_of(mask: Bool[np.ndarray, "rows columns"], point: np.ndarray) -> Float[np.ndarray, " 4"]:
    """The box around a mask without its specks, or the point itself where the mask is empty."""
    parts, count = ndimage.label(mask)
    if not count:
        return np.tile(point, 2)
    areas = np.bincount(parts.ravel())[1:]
    y, x = np.nonzero(np.append(False, areas >= _SPECK * areas.max())[parts])
    return np.array([x.min(), y.min(), x.max() + 1, y.max() + 1]) / np.tile(mask.shape[::-1], 2)
