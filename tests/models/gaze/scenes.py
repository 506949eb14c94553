"""Small random models and scenes."""

import jax
import numpy as np
from flax import nnx

from deper_jax.models.gaze.config import GazeConfig
from deper_jax.models.gaze.regions import Order, RegionInputs, Scene
from deper_jax.storage.weights import weights_of, with_weights

SIZES = GazeConfig(
    **{"words": 9, "labels": 5, "image_features": 6, "region_features": 7, "max_sequence": 4},
    **{"width": 8, "pointer_width": 8, "visual_width": 5, "region_width": 3},
    **{"heads": 2, "refiner_layers": 2},
)


def random_model(build):
    """No weight is left at 0 or 1, where it would hide a mistake."""
    shapes, random = nnx.eval_shape(lambda: build(nnx.Rngs(0))), np.random.default_rng(0)
    weights = {n: random.normal(0, 0.6, w.shape).astype("f") for n, w in weights_of(shapes).items()}
    return with_weights(shapes, jax.device_put(weights)), weights


def scene(real, padded, seed=0):
    """The padding holds noise, and the real regions do not depend on how much there is."""

    def draw(part, *shape):
        return np.random.default_rng([seed, part]).random(shape).astype("f")

    labels = (draw(1, padded) * SIZES.labels).astype(np.int32)
    regions = RegionInputs(draw(2, padded, 7), labels, draw(3, padded, 4), np.arange(padded) < real)
    return Scene(draw(4, 6), regions, draw(5, 2, 2, 6))


def order(regions, steps=SIZES.max_sequence):
    padded = [*regions, *[0] * (steps - len(regions))]
    return Order(np.array(padded, np.int32), np.int32(len(regions)))
