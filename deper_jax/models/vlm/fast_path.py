"""Losses and generation for many soft prompts on one image.

The backbone is causal, so all that comes before the subject token is the same for every subject
and needs no gradient. It is read once, and everyone attends to that one copy.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from deper_jax.models.decoding import Decoded, Guidance, decode
from deper_jax.models.kernels import calls as kernels
from deper_jax.models.kernels.calls import InStack
from deper_jax.models.stack import Sliced
from deper_jax.models.traces import Traced, returned
from deper_jax.models.vlm.backbone import IMAGE, SOFT
from deper_jax.models.vlm.block_attention import KeyValues, causal
from deper_jax.models.vlm.decoder import Context, Decoder, Folding, Layer, only
from deper_jax.models.vlm.likelihood import token_losses
from deper_jax.models.vlm.packing import Prefixes, Suffixes

# A CPU's kernels pass over what a mask hides, so a packed batch is folded only past this size.
_LARGEST_MASK = 2**24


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
        return Context(KeyValues(keys, values), self.mask[:, None, None])

    def end_to_end(self, images: Int[Array, " tokens"]) -> Context:
        """The same as one long prefix, of which each new token sees the part for its image."""
        joined = (jax.lax.collapse(jnp.moveaxis(x, 0, 2), 2, 4) for x in (self.keys, self.values))
        own = (images[:, None] == jnp.arange(len(self.mask)))[..., None] & self.mask
        return Context(
            KeyValues(*(x[:, None, None] for x in joined)), own.reshape(1, 1, len(own), -1)
        )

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
    positions, live = prefixes.positions[:, None], prefixes.mask[:, None]
    return decoder(x, positions, None, contexts, deepstack=deepstack, live=live)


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
    same_sequence = suffixes.sequence[:, :, None] == suffixes.sequence[:, None, :]
    mask: Array | None = same_sequence[:, None] & causal(whose.shape[1])
    context, folding, live = prefix.context(), None, suffixes.sequence[:, None] >= 0
    if suffixes.places is None:
        positions = prefix.positions(offsets[:, None])
    else:
        positions = (prefix.next_position[whose // shape[1]] + offsets)[:, None, :, None]
        soft, shifts = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 2)[None], (soft, shifts))
        pairs = whose.size * (whose.size + prefix.mask.size)
        if kernels.suit(prefix.keys, decoder.head_width) and pairs <= _LARGEST_MASK:
            context = prefix.end_to_end(suffixes.sequence[0] // shape[1])
        else:
            sources = (whose * suffixes.places.shape[2] + offsets)[0]
            mask, folding = None, Folding(suffixes.places, sources)
    x = _embed(decoder, suffixes.ids, whose, soft)
    if shifts is not None:
        shifts = jnp.moveaxis(jax.vmap(lambda own, at: own[at])(shifts, whose), 2, 0)[:, :, None]
    hidden, _ = decoder(
        x[:, None], positions, mask, [context], shifts=shifts, folding=folding, live=live
    )
    hidden = jnp.take_along_axis(hidden[:, 0], suffixes.sources[..., None], axis=1)
    nll = token_losses(only(suffixes.owners > 0, hidden), suffixes.targets, decoder.table)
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
    run, live = functools.partial(decoder, shifts=shifts), active[..., None]
    hidden, cache = run(x, prefix.positions(jnp.arange(start)), None, [shared], live=live)
    room = [(0, 0)] * 4 + [(0, capacity), (0, 0)]
    cache = jax.tree.map(lambda x: jnp.pad(x, room), cache)

    def in_place(cache: KeyValues) -> KeyValues:
        return jax.tree.map(InStack, cache) if kernels.suit(x, decoder.head_width) else cache

    held = in_place(shared.cache) if apart is None else jax.tree.map(Sliced.of, shared.cache)
    shared = shared._replace(cache=held)

    def step(state: tuple[KeyValues, Array], tokens: Array, index: Array) -> tuple[Array, Any]:
        (cache, live), offset = state, start + index
        live &= ~jnp.isin(tokens, jnp.asarray(stop_ids, jnp.int32))[..., None]
        written = (jnp.arange(start + capacity) < offset)[None, None, None]
        own = Context(in_place(cache) if apart is None else cache, written)
        x = decoder.embedding(tokens[..., None])
        hidden, new = run(x, prefix.positions(offset), None, [shared, own], apart, live=live)
        write = functools.partial(jax.lax.dynamic_update_slice_in_dim, start_index=offset, axis=4)
        return decoder.logits(hidden[:, :, 0]), (jax.tree.map(write, cache, new), live)

    return decode(
        step,
        decoder.logits(hidden[:, :, -1]),
        (cache, live),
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
