"""What a backbone needs from its vision half."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int
from PIL import Image


class ImageTokens(NamedTuple):
    """An image as the language model reads it. `grid` is (rows, columns) of tiles or of tokens."""

    features: Float[np.ndarray, "tokens width"]
    grid: Int[np.ndarray, " 2"]


class Vision(Protocol):
    """Preprocessing, the tower, and the place that an image takes in a prompt."""

    @property
    def settings(self) -> dict[str, Any]:
        """All of the preprocessing, for the key of cached features."""

    def __call__(self, image: Image.Image) -> ImageTokens: ...

    def token_count(self, width: int, height: int) -> int:
        """At least the length of `layout` for an image of this size, without running the tower."""

    def layout(
        self, image: ImageTokens, tokenize: Callable[[str], list[int]]
    ) -> tuple[list[int], Int[np.ndarray, "tokens 3"]]:
        """The ids that replace the template's image token, and their positions counted from 0."""
