"""The oracle for the fast path: one whole sequence, with no sharing, packing or cache."""

import jax
import jax.numpy as jnp
import numpy as np

from deper_jax.models.vlm.backbone import IMAGE, SOFT


def plain_logits(decoder, prompt, soft=(), reply=()):
    prefix = decoder.embedding(prompt.ids.clip(0))
    prefix = prefix.at[np.flatnonzero(prompt.ids == IMAGE)].set(prompt.features)
    rest = [
        soft[SOFT - token] if token <= SOFT else decoder.embedding(jnp.array(token))
        for token in [*prompt.tail, *reply]
    ]
    later = prompt.positions.max() + 1 + np.arange(len(rest))
    positions = np.concatenate([prompt.positions, later[:, None].repeat(3, axis=1)])
    return _forward(decoder, jnp.concatenate([prefix, jnp.stack(rest)]), positions)


def plain_loss(decoder, prompt, soft, reply):
    """The summed negative log-likelihood of `reply`."""
    logits = plain_logits(decoder, prompt, soft, reply[:-1])[-len(reply) :]
    return -jax.nn.log_softmax(logits)[np.arange(len(reply)), np.array(reply)].sum()


@jax.jit
def _forward(decoder, x, positions):
    causal = jnp.tri(len(x), dtype=bool)
    hidden, _ = decoder(x[None, None], positions[None, None], causal[None, None])
    return decoder.logits(hidden[0, 0])
