"""From a picture to the array that a vision model reads."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from PIL import Image

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalise(
    image: Image.Image, mean: Sequence[float], deviation: Sequence[float]
) -> Float[np.ndarray, "height width 3"]:
    """Scales the pixels to [0, 1], and standardises each channel."""
    pixels = (np.asarray(image) / 255).astype(np.float32)
    return (pixels - np.asarray(mean, np.float32)) / np.asarray(deviation, np.float32)
