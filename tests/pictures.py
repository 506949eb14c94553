import numpy as np
from PIL import Image


def picture(width, height, seed=0):
    """Smooth blobs of colour under a little noise, different for each seed."""
    rng = np.random.default_rng(seed)
    blobs = Image.fromarray(rng.integers(0, 256, (5, 5, 3), np.uint8)).resize((width, height))
    noisy = np.asarray(blobs) + rng.integers(-10, 10, (height, width, 3), np.int16)
    return Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
