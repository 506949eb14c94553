import numpy as np

from deper_jax.models.vlm.chat import Soft
from tests.pictures import picture


def soft_prompt(backbone, size=(140, 84), tokens=1, text="describe this in the style of "):
    """A prompt on the image that belongs to `size`, with text after its soft tokens."""
    image = backbone.vision(picture(*size, seed=sum(size)))
    return backbone.prompt([("user", [image, text, Soft(tokens), "."])])


def personas(backbone, *shape, seed=0):
    """Random soft tokens on the scale of the words' embeddings."""
    table = np.asarray(backbone.decoder.embedding.embedding[:256], np.float32)
    noise = np.random.default_rng(seed).standard_normal((*shape, table.shape[1]), np.float32)
    return noise * table.std()
