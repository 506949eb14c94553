"""Describes any number of pictures, a few at a time."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np

from deper_jax.errors import DeperError
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.speaker import Request, Speaker, check_decoding
from deper_jax.runs.compilations import cache_compilations
from deper_jax.study.images import ImageError
from deper_jax.tasks.frozen import Picture, see

_TOGETHER = 8


class Description(str):
    """Text that also tells whether it was `truncated` at the token limit."""

    truncated: bool

    def __new__(cls, text: str, truncated: bool = False) -> Self:
        description = super().__new__(cls, text)
        description.truncated = truncated
        return description


def describe_each(
    pictures: Iterable[Picture],
    request: Callable[[Picture], Request],
    speaker: Speaker,
    max_tokens: int,
    temperature: float = 0.0,
    seed: int = 0,
) -> Iterator[Description | ImageError]:
    """In order, each picture's description or the reason why it has none."""
    check_decoding(max_tokens, temperature)
    if not 0 <= seed < 2**32:
        raise DeperError(f"The seed must be from 0 to {2**32 - 1}, not {seed}.")
    waiting = iter(pictures)
    while some := list(itertools.islice(waiting, _TOGETHER)):
        asked = [_attempt(request, picture) for picture in some]
        requests = [each for each in asked if isinstance(each, Request)]
        replies = iter(speaker.say(requests, max_tokens, temperature, seed))
        seed = (seed + 1) % 2**32
        for each in asked:
            yield each if isinstance(each, ImageError) else Description(*next(replies)[1:])


def describe_plainly(
    pictures: Iterable[Picture],
    name: str | os.PathLike[str],
    prompt: str,
    max_pixels: int | None,
    max_tokens: int,
    temperature: float = 0.0,
    seed: int = 0,
) -> Iterator[Description | ImageError]:
    """With a backbone alone: one user turn, of the picture and then `prompt`."""
    check_decoding(max_tokens, temperature)
    cache_compilations()
    if max_pixels is not None and max_pixels < 1:
        raise DeperError(f"--max-pixels must be over 0, not {max_pixels}.")
    backbone = Backbone.load(name, max_pixels=max_pixels)
    no_soft_tokens = np.zeros((0, backbone.decoder.config.width), np.float32)

    def request(picture: Picture) -> Request:
        return Request(
            backbone.prompt([("user", [see(backbone, picture), prompt])]), no_soft_tokens
        )

    return describe_each(pictures, request, Speaker(backbone), max_tokens, temperature, seed)


def _attempt(request: Callable[[Picture], Request], picture: Picture) -> Request | ImageError:
    try:
        return request(picture)
    except ImageError as error:
        return error
