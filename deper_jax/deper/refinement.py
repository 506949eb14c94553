"""Tunes an embedding by a few gradient steps on one person's own examples."""

import logging
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from deper_jax.data.study.trial import Trial
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.stages.targets import TargetReader, Targets, description_loss
from deper_jax.models.sharding import to_host
from deper_jax.models.vlm.decoder import Decoder

log = logging.getLogger(__name__)

Embedding = Float[np.ndarray, "tokens width"]


def tune(
    start: Embedding,
    trials: Sequence[Trial],
    inputs: TrialInputs,
    decoder: Decoder,
    model: Any = None,
) -> Embedding:
    """Takes gradient steps from `start` on all trials but the last, and returns the best embedding.

    The best is the one, `start` included, under which the last trial is most likely. Without a
    `model` to `adapt` it, the embedding is the soft prompt itself.
    """
    *examples, held_out = trials
    if not examples:
        log.warning("Tuning needs two trials, so it is skipped for %s.", held_out.subject)
        return start
    settings = inputs.config.refine
    read = TargetReader(inputs, len(trials), decoder)
    validation = read([[held_out]], 1)
    size = min(settings.batch, len(examples))
    # Adam's steps are about as large as its rate, which is given relative to the embedding.
    optimizer = optax.adam(settings.rate * float(np.sqrt(np.mean(np.square(start)))))
    z: Any = jnp.asarray(start)
    state = optimizer.init(z)
    best, best_step, lowest = start, 0, _loss(z, model, decoder, validation)
    for step in range(1, settings.steps + 1):
        batch = [[examples[i % len(examples)]] for i in range((step - 1) * size, step * size)]
        gradient = to_host(_gradient(z, model, decoder, read(batch, 1)))
        updates, state = optimizer.update(gradient, state)
        z = optax.apply_updates(z, updates)
        if (loss := _loss(z, model, decoder, validation)) < lowest:
            best, best_step, lowest = np.asarray(z), step, loss
        elif step - best_step >= settings.patience:
            break
    log.info(
        "Tuning for %s keeps step %d; held-out loss %.3f.", held_out.subject, best_step, lowest
    )
    return best


@jax.jit
def _loss(z: Array, model: Any, decoder: Decoder, targets: Targets) -> Array:
    z = jnp.broadcast_to(z, (len(targets.prefix.mask), 1, *z.shape))
    soft, shifts = (z, None) if model is None else model.adapt(z)
    return description_loss(decoder, targets, soft, shifts)


_gradient = jax.jit(jax.grad(_loss))
