"""Describes any number of pictures with a backbone, a few at a time."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator

from PIL import Image

from deper_jax.data.images import ImageError, Picture, is_blank, open_image
from deper_jax.data.text.description import Description, ended_cleanly
from deper_jax.data.text.endings import LOOKAHEAD
from deper_jax.errors import DeperError
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.generation import Reply, Request, TextGenerator, check_decoding
from deper_jax.models.vlm.vision import ImageTokens

TOGETHER = 8


@dataclasses.dataclass(frozen=True)
class Decoding:
    """How descriptions are decoded and ended. `raw` leaves each as the backbone gave it."""

    max_tokens: int
    max_chars: int | None = None
    temperature: float = 0.0
    seed: int = 0
    raw: bool = False

    def __post_init__(self) -> None:
        check_decoding(self.max_tokens, self.temperature)
        if not 0 <= self.seed < 2**32:
            raise DeperError(f"The seed must be from 0 to {2**32 - 1}, not {self.seed}.")


def describe_in_batches(
    pictures: Iterable[Picture],
    requests: Callable[[Picture], list[Request]],
    generator: TextGenerator,
    decoding: Decoding,
    each: int = 1,
) -> Iterator[list[Description] | ImageError]:
    """In order, the replies to each picture's `each` requests, or the reason why it has none.

    A picture of one flat colour is called blank, since the backbone would invent a scene for it.
    """
    max_tokens, max_chars, seed = decoding.max_tokens, decoding.max_chars, decoding.seed
    # Three characters a token are ample for English. Where they are not, the budget grows.
    budget = max_tokens if max_chars is None else min(max_tokens, max_chars // 3 + LOOKAHEAD)

    def ask(picture: Picture) -> list[Request] | ImageError:
        try:
            return requests(picture) if decoding.raw or not is_blank(open_image(picture)) else []
        except ImageError as error:
            return error

    def falls_short(reply: Reply) -> bool:
        return reply.truncated and len(reply.text) <= (max_chars or 0) + LOOKAHEAD

    def ended(reply: Reply) -> Description:
        text = Description(reply.text, reply.truncated)
        return text if decoding.raw else ended_cleanly(text, max_chars)

    waiting = iter(pictures)
    while asked := list(map(ask, itertools.islice(waiting, TOGETHER))):
        batch = [request for own in asked if isinstance(own, list) for request in own]
        replies = generator.generate(batch, budget, decoding.temperature, seed) if batch else []
        while budget < max_tokens and any(map(falls_short, replies)):
            budget = min(max_tokens, 2 * budget)
            replies = generator.generate(batch, budget, decoding.temperature, seed)
        seed, texts = (seed + 1) % 2**32, map(ended, replies)
        for own in asked:
            if isinstance(own, ImageError):
                yield own
            else:
                yield [next(texts) for _ in own] or [Description.of_blank(max_chars)] * each


def read_picture(backbone: Backbone, picture: Picture) -> ImageTokens:
    """Raises an ImageError for a picture that is damaged, or of a shape that the model refuses."""
    image = open_image(picture)
    try:
        return backbone.vision(image)
    except DeperError as error:
        name = "Image" if isinstance(picture, Image.Image) else picture
        raise ImageError(name, str(error).removesuffix(".")) from error
