"""The supervised contrastive loss over a memory bank (the supplement's Algorithm 1)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from deper_jax.models.deper.layers import masked_mean
from deper_jax.models.sharding import by_rows


class MemoryBank(NamedTuple):
    """A FIFO queue of unit embeddings, and each subject's latest once it has left the queue.

    Subject -1 marks an empty place in the queue, and padding in a batch.
    """

    queue: Float[Array, "size width"]
    queue_subjects: Int[Array, " size"]
    cursor: Int[Array, ""]
    latest: Float[Array, "subjects width"]

    @classmethod
    def empty(cls, size: int, subjects: int, width: int) -> "MemoryBank":
        queue, latest = jnp.zeros((size, width)), jnp.zeros((subjects, width))
        return cls(queue, jnp.full(size, -1, jnp.int32), jnp.zeros((), jnp.int32), latest)

    def add(self, z: Float[Array, "batch width"], subjects: Int[Array, " batch"]) -> "MemoryBank":
        """Returns the bank with a batch's embeddings in it, in place of the oldest."""
        z, size, real = jax.lax.stop_gradient(_unit(z)), len(self.queue), subjects >= 0
        rank = jnp.cumsum(real) - 1
        kept = real & (rank >= real.sum() - size)
        places = jnp.where(kept, (self.cursor + rank) % size, size)
        own = subjects == jnp.arange(len(self.latest))[:, None]
        last = jnp.where(own, jnp.arange(len(z)), -1).max(-1)
        return MemoryBank(
            self.queue.at[places].set(z, mode="drop"),
            self.queue_subjects.at[places].set(subjects, mode="drop"),
            (self.cursor + real.sum()) % size,
            jnp.where((last >= 0)[:, None], z[last], self.latest),
        )

    def entries(self) -> tuple[Float[Array, "entries width"], Int[Array, " entries"]]:
        """Returns every embedding in the bank, and its subject, which is -1 for one to ignore."""
        everyone = jnp.arange(len(self.latest))
        queued = jnp.zeros(len(everyone) + 1, bool).at[self.queue_subjects].set(True)[:-1]
        remembered = jnp.where(self.latest.any(-1) & ~queued, everyone, -1)
        return jnp.vstack([self.queue, self.latest]), jnp.hstack([self.queue_subjects, remembered])


def contrastive_loss(
    z: Float[Array, "batch width"],
    subjects: Int[Array, " batch"],
    bank: MemoryBank,
    temperature: float,
) -> Float[Array, ""]:
    """Returns L_con, which pulls each embedding towards its own subject's entries in the bank.

    The batch must be in `bank` already, so that every anchor has a positive.
    """
    entries, entry_subjects = bank.entries()
    similarity = jnp.where(entry_subjects >= 0, by_rows(_unit(z) @ entries.T) / temperature, -1e30)
    positive = (entry_subjects == subjects[:, None]) & (entry_subjects >= 0)
    log_p = jnp.where(positive, jax.nn.log_softmax(similarity), 0)
    return masked_mean(-log_p.sum(-1) / jnp.maximum(positive.sum(-1), 1), subjects >= 0)


def _unit(z: Float[Array, "batch width"]) -> Float[Array, "batch width"]:
    return z * jax.lax.rsqrt(jnp.square(z).sum(-1, keepdims=True) + 1e-12)
