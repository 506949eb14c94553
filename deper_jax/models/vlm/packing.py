"""Prompts and replies, laid out in arrays of a few fixed sizes."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float, Int

from deper_jax.models.buckets import bucket
from deper_jax.models.sharding import on_one_cpu
from deper_jax.models.vlm.backbone import IMAGE, Prompt
from deper_jax.models.vlm.decoder import Decoder


class Prefixes(NamedTuple):
    """A padded batch of prompts up to their soft tokens.

    `features` is zero except where `ids` is IMAGE.
    """

    ids: Int[Any, "images tokens"]
    features: Float[Any, "images tokens width"]
    positions: Int[Any, "images tokens 3"]
    mask: Bool[Any, "images tokens"]


class Suffixes(NamedTuple):
    """Each image's (tail + reply) sequences, end to end in one row.

    `offsets` counts from each sequence's start. `sequence` tells whose a token is (-1: padding).
    The token at `sources[i]` must predict `targets[i]`, for sequence `owners[i]` - 1.
    So zeros may be added to the end of every array.

    With `places`, the whole batch lies in one row, and sequences are counted through all images.
    It says where in that row each sequence's tokens are.
    """

    ids: Int[Any, "images tokens"]
    offsets: Int[Any, "images tokens"]
    sequence: Int[Any, "images tokens"]
    sources: Int[Any, "images targets"]
    targets: Int[Any, "images targets"]
    owners: Int[Any, "images targets"]
    places: Int[Any, "images sequences longest"] | None = None


def pad_prefixes(prompts: Sequence[Prompt], length: int | None = None) -> Prefixes:
    """Pads the prompts' prefixes to `length`, or else to the bucket of the longest."""
    length = length or bucket(max(len(prompt.ids) for prompt in prompts))
    shape, like = (len(prompts), length), prompts[0].features
    padded = Prefixes(
        ids=np.zeros(shape, np.int32),
        features=np.zeros((*shape, like.shape[1]), like.dtype),
        positions=np.zeros((*shape, 3), np.int32),
        mask=np.zeros(shape, bool),
    )
    for row, prompt in enumerate(prompts):
        used = len(prompt.ids)
        padded.ids[row, :used] = prompt.ids
        padded.features[row, np.flatnonzero(prompt.ids == IMAGE)] = prompt.features
        padded.positions[row, :used] = prompt.positions
        padded.mask[row, :used] = True
    return padded


def pack_suffixes(
    tail: Sequence[int], replies: Sequence[Sequence[Sequence[int]]], sequences: int
) -> Suffixes:
    """Packs up to `sequences` replies for each image, every one behind its own copy of `tail`."""
    targets = bucket(max(sum(map(len, row)) for row in replies))
    tokens = targets + sequences * (len(tail) - 1)

    def filled(length: int, value: int) -> np.ndarray:
        return np.full((len(replies), length), value, np.int32)

    packed = Suffixes(
        *(filled(tokens, value) for value in (0, 0, -1)),
        *(filled(targets, 0) for _ in range(3)),
    )
    for image, row in enumerate(replies):
        token = target = 0
        for index, reply in enumerate(row):
            if not reply:
                continue
            ids = [*tail, *reply[:-1]]
            inputs = image, slice(token, token + len(ids))
            outputs = image, slice(target, target + len(reply))
            packed.ids[inputs] = ids
            packed.offsets[inputs] = np.arange(len(ids))
            packed.sequence[inputs], packed.owners[outputs] = index, index + 1
            packed.sources[outputs] = token + len(tail) - 1 + np.arange(len(reply))
            packed.targets[outputs] = reply
            token, target = token + len(ids), target + len(reply)
    return packed


def pack_tightly(
    tail: Sequence[int], replies: Sequence[Sequence[Sequence[int]]], sequences: int
) -> Suffixes:
    """As `pack_suffixes`, but in one row, so that no image is padded to another's length."""
    if len(replies) == 1:
        return pack_suffixes(tail, replies, sequences)
    every = [reply for row in replies for reply in (*row, *[()] * (sequences - len(row)))]
    packed = pack_suffixes(tail, [every], len(every))
    (real,) = np.nonzero(packed.sequence[0] >= 0)
    places = np.zeros((len(every), bucket(int(packed.offsets.max()) + 1, steps=2)), np.int32)
    places[packed.sequence[0, real], packed.offsets[0, real]] = real
    return packed._replace(places=places.reshape(len(replies), sequences, -1))


def packer_for(decoder: Decoder) -> Callable[..., Suffixes]:
    """One CPU gets a batch in one row. A mesh, or a plan for one, must split it by images."""
    table = decoder.embedding.embedding.get_value()
    alone = isinstance(table, jax.Array) and on_one_cpu(table)
    return pack_tightly if alone else pack_suffixes
