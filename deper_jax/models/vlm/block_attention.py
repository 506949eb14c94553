"""The decoder's attention, to blocks of keys and values that are never joined."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.custom_derivatives import custom_vjp_primal_tree_values
from jaxtyping import Array, Bool, Float

from deper_jax.models import attention
from deper_jax.models.kernels import calls as kernels
from deper_jax.models.sharding import device_kind


class KeyValues(NamedTuple):
    """The attention keys and values of some tokens.

    A `sequences` axis of 1 is shared by all of an image's sequences.
    """

    keys: Float[Array, "*layers images #sequences kv_heads tokens head_width"]
    values: Float[Array, "*layers images #sequences kv_heads tokens head_width"]


def causal(length: int) -> Bool[Array, "1 1 length length"]:
    """Returns the mask that lets each token see itself and those before it."""
    return jnp.tri(length, dtype=bool)[None, None]


def attend_to_blocks(
    q: Float[Array, "images sequences tokens heads head_width"],
    blocks: Sequence[KeyValues],
    given: Sequence[Bool[Array, "#images #sequences #tokens keys"] | None],
) -> Float[Array, "images sequences tokens width"]:
    """Attends to several blocks of keys and values, each under its mask, where None is causal."""
    if len(blocks) == 1 and given[0] is None:
        rows = (jax.lax.collapse(x, 0, 2) for x in (q, *(x.swapaxes(2, 3) for x in blocks[0])))
        if (mixed := attention.fused(*rows, causal=True)) is not None:
            return mixed.reshape(*q.shape[:3], -1)
    masks = [causal(q.shape[2]) if mask is None else mask for mask in given]
    if kernels.suit(q, q.shape[-1]):
        by_heads = q.reshape(*q.shape[:3], blocks[0].keys.shape[2], -1, q.shape[-1])
        mixed = _by_kernel(by_heads * q.shape[-1] ** -0.5, list(blocks), masks)
        return mixed.reshape(*q.shape[:3], -1)
    if q.shape[2] <= attention.QUERIES:
        return _attend_at_once(q, blocks, masks)

    def attend(token: Array) -> Array:
        rows = [mask if mask.shape[2] == 1 else mask[:, :, token, None] for mask in masks]
        return _attend_at_once(q[:, :, token, None], blocks, rows)[:, :, 0]

    tokens = jnp.arange(q.shape[2])
    mixed = jax.lax.map(jax.checkpoint(attend), tokens, batch_size=attention.QUERIES)
    return jnp.moveaxis(mixed, 0, 2)


def _attend_at_once(q: Array, blocks: Sequence[KeyValues], masks: Sequence[Array]) -> Array:
    """Grouped-query attention with one softmax over several blocks."""
    *batch, _, head_width = q.shape
    q = q.reshape(*batch, blocks[0].keys.shape[2], -1, head_width)
    scores = []
    for block, mask in zip(blocks, masks, strict=True):
        score = _product("gstkrd,gskud->gskrtu", q, block.keys)
        scores.append(jnp.where(mask[:, :, None, None], score * head_width**-0.5, -1e30))
    peak = functools.reduce(jnp.maximum, [score.max(-1, keepdims=True) for score in scores])
    weights = [jnp.exp(score - jax.lax.stop_gradient(peak)) for score in scores]
    total = sum(weight.sum(-1, keepdims=True) for weight in weights)
    mixed = sum(
        _product("gskrtu,gskud->gskrtd", w.astype(q.dtype), v)
        for w, (_, v) in zip(weights, blocks, strict=True)
    )
    return jnp.moveaxis(jnp.divide(mixed, total), 4, 2).reshape(*batch, -1).astype(q.dtype)


def _product(subscripts: str, a: Array, b: Array) -> Array:
    """In float32. For some shapes, XLA's CPU backend cannot get that from bfloat16 operands."""
    if device_kind(a) == "cpu":
        a, b = a.astype(jnp.float32), b.astype(jnp.float32)
    return jnp.einsum(subscripts, a, b, preferred_element_type=jnp.float32)


@jax.custom_vjp
def _by_kernel(
    q: Float[Array, "images sequences tokens kv_heads group head_width"],
    blocks: list[KeyValues],
    masks: list[Array],
) -> Float[Array, "images sequences tokens kv_heads group head_width"]:
    return _with_log_totals(q, blocks, masks)[0]


def _with_log_totals(q: Array, blocks: list[KeyValues], masks: list[Array]) -> tuple[Array, Array]:
    """Each block is attended to by itself, and the parts are then weighed against one another."""
    parts = []
    for block, mask in zip(blocks, masks, strict=True):
        found = kernels.attend(_rows(q, block), *block, _mask_rows(mask, q, block))
        parts.append([_like(q, x, block) for x in found])
    highest = functools.reduce(jnp.maximum, [peak for _, peak, _ in parts])
    mixed = sum(jnp.exp(peak - highest) * mixed for mixed, peak, _ in parts)
    total = jnp.maximum(sum(jnp.exp(peak - highest) * total for _, peak, total in parts), 1)
    return mixed / total, highest + jnp.log(total)


def _forward(*given: Any) -> tuple[Array, Any]:
    """The blocks that need a gradient are marked by a tuple that is not empty."""
    q, blocks, masks = custom_vjp_primal_tree_values(given)
    mixed, log_totals = _with_log_totals(q, blocks, masks)
    wanted = [(None,) * any(x.perturbed for x in jax.tree.leaves(block)) for block in given[1]]
    return mixed, (q, blocks, masks, mixed, log_totals, wanted)


def _backward(kept: Any, of_mixed: Array) -> tuple[Any, ...]:
    q, blocks, masks, mixed, log_totals, wanted = kept
    of_q, of_blocks, means = jnp.zeros_like(q), [], (mixed * of_mixed).sum(-1, keepdims=True)
    for block, mask, of_block in zip(blocks, masks, wanted, strict=True):
        rows, *terms = (_rows(x, block) for x in (q, of_mixed, log_totals, means))
        given = rows, block.keys, block.values, _mask_rows(mask, q, block)
        part, own = kernels.attention_gradients(*given, terms, of_block=bool(of_block))
        of_q += _like(q, part, block)
        of_blocks.append(own and KeyValues(*own))
    return of_q, of_blocks, None


_by_kernel.defvjp(_forward, _backward, symbolic_zeros=True)


def _rows(x: Array, block: KeyValues) -> Float[Array, "heads queries width"]:
    """Lays end to end all the queries that share one head of a block."""
    rows = x.reshape(*block.keys.shape[:2], -1, *x.shape[3:]).swapaxes(2, 3)
    return rows.reshape(math.prod(rows.shape[:3]), -1, x.shape[-1])


def _like(q: Array, rows: Float[Array, "heads queries width"], block: KeyValues) -> Array:
    """Undoes `_rows`."""
    rows = rows.reshape(*block.keys.shape[:3], -1, q.shape[4], rows.shape[-1])
    return rows.swapaxes(2, 3).reshape(*q.shape[:-1], -1)


def _mask_rows(mask: Array, q: Array, block: KeyValues) -> Bool[Array, "groups rows keys"]:
    images, copies, _, keys, _ = block.keys.shape
    if mask.shape[1:3] == (1, 1):
        return mask[:, 0]
    return jnp.broadcast_to(mask, (*q.shape[:3], keys)).reshape(images * copies, -1, keys)
