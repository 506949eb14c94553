"""Losses and generation for many soft prompts on one image.

The backbone is causal, so all that comes before the subject token is the same for every subject
and needs no gradient. It is read once, and everyone attends to that one copy.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from deper_jax.models.decoding import Decoded, Guidance, decode
from deper_jax.models.stack import Sliced
from deper_jax.models.traces import Traced, returned
from deper_jax.models.vlm.backbone import IMAGE, SOFT
from deper_jax.models.vlm.decoder import Context, Decoder, Folding, KeyValues, Layer, causal
from deper_jax.models.vlm.likelihood import token_losses
from deper_jax.models.vlm.packing import Prefixes, Suffixes


@returned
class PrefixState(NamedTuple):
    """The keys and values of prefixes that the decoder has read.

    Images come first, so that it stacks and shards as a batch.
    """

    keys: Float[Array, "images layers kv_heads tokens head_width"]
    values: Float[Array, "images layers kv_heads tokens head_width"]
    mask: Bool[Array, "images tokens"]
    next_position: Int[Array, " images"]

    def context(self) -> Context:
        """Returns the keys and values in the layout that the decoder attends to."""
        keys, values = (x.swapaxes(0, 1)[:, :, None] for x in (self.keys, self.values))
        return Context(KeyValues(keys, values), self.mask[:, None])

    def positions(self, offsets: Int[Array, "#images #sequences tokens"]) -> Array:
        """Returns the positions of the tokens that lie `offsets` past the prefix."""
        return (self.next_position[:, None, None] + offsets)[..., None]

    @classmethod
    def joined(cls, states: Sequence["PrefixState"]) -> "PrefixState":
        """Joins batches of one on the host, padded with zeros to the longest."""
        return jax.tree.map(_stacked, *states)


def run_prefixes(
    decoder: Decoder, prefixes: Prefixes, contexts: Sequence[Context] = ()
) -> tuple[Float[Array, "images 1 tokens width"], KeyValues]:
    """Runs the decoder over the prefixes, and returns their hidden states, keys and values."""
    ids = prefixes.ids[:, None]
    features, deepstack = decoder.split_features(prefixes.features[:, None])
    x = jnp.where((ids == IMAGE)[..., None], features, decoder.embedding(ids.clip(0)))
    # Padding comes last, so the causal mask already hides it from real tokens.
    return decoder(x, prefixes.positions[:, None], None, contexts, deepstack=deepstack)


@Traced
def read_prefixes(
    decoder: Decoder, prefixes: Prefixes, lead: PrefixState | None = None
) -> PrefixState:
    """Runs the decoder over the prefixes, and keeps what later tokens need of them.

    They may follow a `lead` that has been read already.
    """
    _, cache = run_prefixes(decoder, prefixes, [] if lead is None else [lead.context()])
    keys, values = (x[:, :, 0].swapaxes(0, 1) for x in cache)
    mask = prefixes.mask
    if lead is not None:
        keys, values = (jnp.concatenate(x, 3) for x in ((lead.keys, keys), (lead.values, values)))
        mask = jnp.concatenate([lead.mask, mask], 1)
    return PrefixState(keys, values, mask, prefixes.positions.max(axis=(1, 2)) + 1)


@Traced
def reply_losses(
    decoder: Decoder,
    prefix: PrefixState,
    suffixes: Suffixes,
    soft: Float[Array, "images sequences soft_tokens width"],
    shifts: Float[Array, "images sequences layers width"] | None = None,
) -> tuple[Float[Array, "images sequences"], Int[Array, "images sequences"]]:
    """Each reply's summed negative log-likelihood, and its number of tokens."""
    shape, whose, offsets = soft.shape[:2], suffixes.sequence.clip(0), suffixes.offsets
    mask = folding = None
    if suffixes.places is None:
        positions = prefix.positions(offsets[:, None])
        same_sequence = suffixes.sequence[:, :, None] == suffixes.sequence[:, None, :]
        mask = same_sequence[:, None] & causal(whose.shape[1])
    else:
        positions = (prefix.next_position[whose // shape[1]] + offsets)[:, None, :, None]
        folding = Folding(suffixes.places, (whose * suffixes.places.shape[2] + offsets)[0])
        soft, shifts = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2)[None], (soft, shifts))
    x = _embed(decoder, suffixes.ids, whose, soft)
    if shifts is not None:
        shifts = jnp.moveaxis(jax.vmap(lambda own, at: own[at])(shifts, whose), 2, 0)[:, :, None]
    hidden, _ = decoder(
        x[:, None], positions, mask, [prefix.context()], shifts=shifts, folding=folding
    )
    hidden = jnp.take_along_axis(hidden[:, 0], suffixes.sources[..., None], axis=1)
    nll = token_losses(hidden, suffixes.targets, decoder.table)
    member = suffixes.owners[:, None] == 1 + jnp.arange(soft.shape[1])[:, None]
    return jnp.where(member, nll[:, None], 0).sum(-1).reshape(shape), member.sum(-1).reshape(shape)


@functools.partial(Traced, static=("stop_ids", "capacity"))
def generate(
    decoder: Decoder,
    prefix: PrefixState,
    tail: Int[Array, " tokens"],
    soft: Float[Array, "images sequences soft_tokens width"],
    shifts: Float[Array, "images sequences layers width"] | None = None,
    *,
    active: Bool[Array, "images sequences"],
    stop_ids: tuple[int, ...],
    capacity: int,
    max_tokens: int,
    temperature: float = 0.0,
    key: Array | None = None,
    guidance: Guidance | None = None,
    apart: Sequence[Layer] | None = None,
) -> Decoded:
    """Generates a reply for each soft prompt.

    `apart` is `decoder.unstacked()`, and `decode` explains the other keyword arguments.
    """
    shape, start = (*active.shape, len(tail)), len(tail)
    sequence = jnp.arange(active.shape[1])[:, None]
    x = _embed(decoder, jnp.broadcast_to(tail, shape), jnp.broadcast_to(sequence, shape), soft)
    shared = prefix.context()
    if shifts is not None:
        shifts = jnp.moveaxis(shifts, 2, 0)[:, :, :, None]
    hidden, cache = decoder(x, prefix.positions(jnp.arange(start)), None, [shared], shifts=shifts)
    room = [(0, 0)] * 4 + [(0, capacity), (0, 0)]
    cache = jax.tree.map(lambda x: jnp.pad(x, room), cache)
    if apart is not None:
        shared = shared._replace(cache=jax.tree.map(Sliced.of, shared.cache))

    def step(cache: KeyValues, tokens: Array, index: Array) -> tuple[Array, KeyValues]:
        offset = start + index
        own = Context(cache, (jnp.arange(start + capacity) < offset)[None, None])
        x = decoder.embedding(tokens[..., None])
        hidden, new = decoder(x, prefix.positions(offset), None, [shared, own], apart, shifts)
        write = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=offset, axis=4)
        return decoder.logits(hidden[:, :, 0]), jax.tree.map(write, cache, new)

    return decode(
        step,
        decoder.logits(hidden[:, :, -1]),
        cache,
        active=active,
        stop_ids=stop_ids,
        capacity=capacity,
        max_tokens=max_tokens,
        temperature=temperature,
        key=key,
        guidance=guidance,
    )


def _embed(
    decoder: Decoder,
    ids: Int[Array, "images *tokens"],
    sequence: Int[Array, "images *tokens"],
    soft: Float[Array, "images sequences soft_tokens width"],
) -> Float[Array, "images *tokens width"]:
    words = decoder.embedding(ids.clip(0))
    if soft.shape[2] == 0:
        return words
    given = jax.vmap(lambda soft, *at: soft[at])(soft, sequence.clip(0), (SOFT - ids).clip(0))
    return jnp.where((ids <= SOFT)[..., None], given.astype(words.dtype), words)


def _stacked(*arrays: np.ndarray) -> np.ndarray:
    shape = np.max([array.shape[1:] for array in arrays], axis=0).astype(int)
    stacked = np.zeros((len(arrays), *shape), arrays[0].dtype)
    for index, array in enumerate(arrays):
        stacked[index : index + 1][tuple(map(slice, array.shape))] = array
    return stacked
