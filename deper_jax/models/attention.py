"""Self-attention over whole sequences, in the way that suits the device."""

import functools
import logging
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import PartitionSpec
from jaxtyping import Array, Float, Int

from deper_jax.models.kernels import calls as kernels
from deper_jax.models.sharding import ROWS, device_kind, mesh_of, row_shards

log = logging.getLogger(__name__)

# So many tokens attend at a time, which keeps memory from being quadratic in them.
QUERIES = 512


def attend_to_all(
    q: Float[Array, "tokens heads head_width"],
    k: Float[Array, "tokens heads head_width"],
    v: Float[Array, "tokens heads head_width"],
    length: Int[Array, ""] | None = None,
) -> Float[Array, "tokens heads head_width"]:
    """For frozen towers: a CPU's kernel gives it no gradient.

    Tokens from `length` on are padding, and what they get is undefined.
    """
    lengths = None if length is None else length[None]
    if (mixed := fused(q[None], k[None], v[None], lengths, causal=False)) is not None:
        # What the kernel leaves in the padding could be NaN, which no later mask would hide.
        real = True if length is None else (jnp.arange(len(q)) < length)[:, None, None]
        return jnp.where(real, mixed[0], 0)

    if kernels.suit(q, q.shape[2]):
        visible = jnp.arange(len(k)) < (len(k) if length is None else length)
        q, k, v = (x.swapaxes(0, 1) for x in (q * q.shape[2] ** -0.5, k, v))
        mixed, _, total = kernels.attend(q, k, v, visible[None, None])
        return (mixed / total).swapaxes(0, 1)

    def of_head(q: Array, k: Array, v: Array) -> Array:
        def of_token(query: Array) -> Array:
            scores = jnp.dot(query * len(query) ** -0.5, k.T, preferred_element_type=jnp.float32)
            if length is not None:
                scores = jnp.where(jnp.arange(len(k)) < length, scores, -jnp.inf)
            weights = jax.nn.softmax(scores).astype(v.dtype)
            return jnp.dot(weights, v, preferred_element_type=jnp.float32).astype(v.dtype)

        return jax.lax.map(of_token, q, batch_size=2 * QUERIES)

    heads = jax.tree.map(lambda x: x.swapaxes(0, 1), (q, k, v))
    if device_kind(q) == "cpu":  # One head's scores stay in its cache, and all heads' do not.
        return jax.lax.map(lambda head: of_head(*head), heads).swapaxes(0, 1)
    return jax.vmap(of_head, out_axes=1)(*heads)


def fused(
    q: Float[Array, "batch tokens heads head_width"],
    k: Float[Array, "batch tokens kv_heads head_width"],
    v: Float[Array, "batch tokens kv_heads head_width"],
    lengths: Int[Array, " batch"] | None = None,
    *,
    causal: bool,
) -> Float[Array, "batch tokens heads head_width"] | None:
    """By cuDNN's flash attention, on GPUs that take these arrays. Otherwise None.

    On several GPUs, each runs the kernel on its own rows and heads.
    """
    if not device_kind(q).startswith("NVIDIA") or q.dtype != jnp.bfloat16:
        return None
    mesh, rows = mesh_of(q), row_shards(q)
    heads = mesh.shape["tensor"] if mesh and k.shape[2] % mesh.shape["tensor"] == 0 else 1
    own = [(len(x) // rows, x.shape[1], x.shape[2] // heads, x.shape[3]) for x in (q, k)]
    if not _kernel_agrees(*own, lengths is not None, causal):
        return None
    kernel = functools.partial(_kernel, causal=causal)
    if mesh is None:
        return kernel(q, k, v, lengths)
    spec = PartitionSpec(ROWS if rows > 1 else None, None, "tensor" if heads > 1 else None)
    specs = (spec, spec, spec, PartitionSpec(spec[0]))
    on_each = jax.shard_map(kernel, mesh=mesh, in_specs=specs, out_specs=spec, check_vma=False)
    return on_each(q, k, v, lengths)


def _kernel(q: Array, k: Array, v: Array, lengths: Array | None, causal: bool) -> Array:
    return jax.nn.dot_product_attention(
        *(q, k, v),
        is_causal=causal,
        query_seq_lengths=lengths,
        key_value_seq_lengths=lengths,
        implementation="cudnn",
    )


@functools.cache
def _kernel_agrees(
    q_shape: tuple[int, ...], k_shape: tuple[int, ...], padded: bool, causal: bool
) -> bool:
    """What the kernel takes depends on the card and on cuDNN's version, so each shape is tried."""
    random = np.random.default_rng(0)
    q, k, v = (random.standard_normal(s).astype(jnp.bfloat16) for s in (q_shape, k_shape, k_shape))
    real = q_shape[1] - padded
    lengths: Any = np.full(q_shape[0], real, np.int32) if padded else None

    @jax.jit
    def error(q: Array, k: Array, v: Array) -> Array:
        mixed, backward = jax.vjp(lambda q: _kernel(q, k, v, lengths, causal), q)
        some = min(real, 16)
        seen = some if causal else real
        plain = jax.nn.dot_product_attention(
            q[:, :some], k[:, :seen], v[:, :seen], is_causal=causal
        )
        return jnp.abs(mixed[:, :some] - plain).max() + 0 * backward(q)[0][:, :some].sum()

    try:
        return bool(np.asarray(error.lower(q, k, v).compile()(q, k, v)) < 0.1)
    except Exception as failure:  # JAX and XLA refuse in several ways.
        log.debug("Attention of shape %s is not fused: %s", q_shape, failure)
        return False
