"""The two losses of both stages that make an embedding tell people apart."""

from typing import Any

import jax.numpy as jnp
import optax
from jaxtyping import Array, Int

from deper_jax.models.deper.contrastive import MemoryBank, contrastive_loss
from deper_jax.models.deper.layers import masked_mean
from deper_jax.models.deper.model import Encoding


def subject_losses(
    encoding: Encoding, subjects: Int[Array, " batch"], bank: MemoryBank, config: Any
) -> tuple[Array, dict[str, Array], MemoryBank]:
    """Returns L_cls + λ·L_con, the terms to log, and the memory bank with this batch added."""
    real, z = subjects >= 0, encoding.z_s.mean(1)
    nll = optax.softmax_cross_entropy_with_integer_labels(encoding.subject_logits, subjects.clip(0))
    bank = bank.add(z, subjects)
    terms = {
        "loss_cls": masked_mean(nll, real),
        "loss_con": contrastive_loss(z, subjects, bank, config.loss.temperature),
        "confusion": masked_mean(1 - jnp.exp(-nll), real),
        "accuracy": masked_mean(encoding.subject_logits.argmax(-1) == subjects, real),
    }
    return terms["loss_cls"] + config.loss.contrastive * terms["loss_con"], terms, bank
