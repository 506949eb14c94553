"""What a backbone needs from its vision half."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int
from PIL import Image


class ImageTokens(NamedTuple):
    """An image as the language model reads it. `grid` is (rows, columns) of tiles or of tokens.

    A token's features are its embedding, and beside it any that are added in later layers.
    """

    features: Float[np.ndarray, "tokens features"]
    grid: Int[np.ndarray, " 2"]


class Vision(Protocol):
    """Preprocessing, the tower, and the place that an image takes in a prompt."""

    @property
    def settings(self) -> dict[str, Any]:
        """All of the preprocessing, for the key of cached features."""

    def pixels(self, image: Image.Image) -> np.ndarray:
        """What the tower reads, in float32."""

    def __call__(self, image: Image.Image) -> ImageTokens: ...

    def magnified(self, side: int) -> "Vision":
        """The same tower, which reads an image at up to about `side` × `side` pixels."""

    def layout(
        self, image: ImageTokens, tokenize: Callable[[str], list[int]]
    ) -> tuple[list[int], Int[np.ndarray, "tokens 3"]]:
        """The ids that replace the template's image token, and their positions counted from 0."""
