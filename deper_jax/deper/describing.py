"""Describes any number of pictures, a few at a time."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from deper_jax.data.images import ImageError, Picture
from deper_jax.data.text.description import Description
from deper_jax.data.text.endings import LOOKAHEAD
from deper_jax.deper.frozen import see
from deper_jax.errors import DeperError
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.generation import Reply, Request, TextGenerator, check_decoding
from deper_jax.storage.compilations import cache_compilations

TOGETHER = 8


def describe_each(
    pictures: Iterable[Picture],
    requests: Callable[[Picture], list[Request]],
    generator: TextGenerator,
    max_tokens: int,
    temperature: float = 0.0,
    seed: int = 0,
    max_chars: int | None = None,
) -> Iterator[list[Description] | ImageError]:
    """In order, the replies to each picture's requests, or the reason why it has none.

    A reply may break off once it is past `max_chars`, and is then for `shorten` to end.
    """
    check_decoding(max_tokens, temperature)
    if not 0 <= seed < 2**32:
        raise DeperError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    # Three characters a token are ample for English. Where they are not, the budget grows.
    budget = max_tokens if max_chars is None else min(max_tokens, max_chars // 3 + LOOKAHEAD)

    def falls_short(reply: Reply) -> bool:
        return reply.truncated and len(reply.text) <= (max_chars or 0) + LOOKAHEAD

    waiting = iter(pictures)
    while some := list(itertools.islice(waiting, TOGETHER)):
        asked = [_attempt(requests, picture) for picture in some]
        batch = [request for each in asked if isinstance(each, list) for request in each]
        replies = generator.generate(batch, budget, temperature, seed)
        while budget < max_tokens and any(map(falls_short, replies)):
            budget = min(max_tokens, 2 * budget)
            replies = generator.generate(batch, budget, temperature, seed)
        seed = (seed + 1) % 2**32
        texts = (Description(reply.text, reply.truncated) for reply in replies)
        for each in asked:
            yield each if isinstance(each, ImageError) else [next(texts) for _ in each]


def describe_plainly(
    pictures: Iterable[Picture],
    name: str | os.PathLike[str],
    prompt: str,
    max_pixels: int | None,
    max_tokens: int,
    temperature: float = 0.0,
    seed: int = 0,
) -> Iterator[list[Description] | ImageError]:
    """With a backbone alone: one user turn, of the picture and then `prompt`."""
    check_decoding(max_tokens, temperature)
    cache_compilations()
    if max_pixels is not None and max_pixels < 1:
        raise DeperError(f"--max-pixels must be over 0, not {max_pixels}.")
    backbone = Backbone.load(name, max_pixels=max_pixels)
    no_soft_tokens = np.zeros((0, backbone.decoder.config.width), np.float32)

    def requests(picture: Picture) -> list[Request]:
        prompt_with_image = backbone.prompt([("user", [see(backbone, picture), prompt])])
        return [Request(prompt_with_image, no_soft_tokens)]

    return describe_each(pictures, requests, TextGenerator(backbone), max_tokens, temperature, seed)


def _attempt(
    requests: Callable[[Picture], list[Request]], picture: Picture
) -> list[Request] | ImageError:
    try:
        return requests(picture)
    except ImageError as error:
        return error
