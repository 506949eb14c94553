"""Predicts gazing sequences and captions in batches. No result depends on the other pictures."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from tqdm.auto import tqdm

from deper_jax.errors import DeperError
from deper_jax.gaze.examples import Indices
from deper_jax.gaze.features import View
from deper_jax.gaze.inputs import PhotoInputs, stacked
from deper_jax.models.decoding import Decoded
from deper_jax.models.dropout import Dropout
from deper_jax.models.gaze.regions import Order, Scene
from deper_jax.training import hosts

Request = tuple[View, Indices]


class DecodedCaption(NamedTuple):
    """A generated caption, and whether it was cut at the limit on words."""

    text: str
    truncated: bool


def predict_gaze(model: Any, inputs: PhotoInputs, requests: Sequence[Request]) -> list[Indices]:
    """Predicts a gazing sequence for each request with the pointer network.

    A request's regions are those to put in order. PtrNet-GP ignores them, and selects.
    """
    offers = [inputs.offer(*request, fixed_random(inputs)) for request in requests]

    def arrays(index: int) -> tuple[Scene, Order]:
        return inputs.for_pointer(requests[index][0]), inputs.offered(offers[index])

    orders = _in_batches(functools.partial(point, model.pointer), arrays, len(requests), inputs)
    return [
        tuple(offer[place] for place in order.regions[: order.length])
        for offer, order in zip(offers, map(Order._make, orders), strict=True)
    ]


def predict_captions(
    model: Any, inputs: PhotoInputs, requests: Sequence[Request], max_words: int
) -> list[DecodedCaption]:
    """Generates a caption for each request, whose regions are its gazing sequence."""

    def arrays(index: int) -> tuple[Scene, Order]:
        view, gaze = requests[index]
        return inputs.for_captioner(view), inputs.order(gaze)

    beams = inputs.config.evaluation.beams
    run = functools.partial(search, model.captioner, max_words=max_words, beams=beams)
    captions = []
    for out in itertools.starmap(Decoded, _in_batches(run, arrays, len(requests), inputs)):
        if not out.finite:
            raise DeperError("The captioner gave NaN, so no caption is made.")
        words = out.tokens[: min(out.length, max_words)]
        captions.append(DecodedCaption(inputs.vocabulary.decode(words), not out.stopped))
    return captions


def fixed_random(inputs: PhotoInputs) -> np.random.Generator:
    """Returns a newly seeded generator, which shuffles alike for every picture.

    That is what lets `describe` repeat an evaluation.
    """
    return np.random.default_rng(inputs.config.seed)


@jax.jit
def point(pointer: Any, scenes: Scene, offered: Order) -> Order:
    """Runs the pointer network on a batch, and returns the order of each scene's regions."""
    return jax.vmap(pointer.predict)(scenes, offered)


@functools.partial(jax.jit, static_argnames=("max_words", "beams"))
def search(captioner: Any, scenes: Scene, gazes: Order, *, max_words: int, beams: int) -> Any:
    """Captions a batch of scenes by beam search."""

    def of_photo(scene: Scene, gaze: Order) -> Any:
        return captioner.search(captioner.cue(scene, gaze, Dropout()), max_words + 1, beams)

    return jax.vmap(of_photo)(scenes, gazes)


def _in_batches(
    run: Callable[..., Any], arrays: Callable[[int], Any], count: int, inputs: PhotoInputs
) -> list[Any]:
    """Runs `count` requests in batches over all hosts, and returns the fields of each result.

    Every batch is filled up to one size, which is compiled once and rounds alike.
    """
    size = inputs.config.evaluation.batch

    def predict(share: Sequence[int]) -> Iterator[tuple[Any, ...]]:
        for start in tqdm(range(0, len(share), size), desc="predicting", delay=2, leave=False):
            parts = [arrays(index) for index in share[start : start + size]]
            results = jax.device_get(run(*stacked(parts + parts[:1] * (size - len(parts)))))
            yield from list(zip(*jax.tree.leaves(results), strict=True))[: len(parts)]

    return hosts.spread(predict, range(count))
