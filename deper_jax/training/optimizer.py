"""AdamW with a rate for each part of a model, clipping and accumulation."""

import functools
from collections.abc import Mapping

import jax.numpy as jnp
import optax
from jaxtyping import Array

from deper_jax.training.stage import Schedule


def part_of(name: str, rates: Mapping[str, float]) -> str | None:
    """The trained part that a weight belongs to, if any."""
    return next((part for part in rates if f"{name}.".startswith(f"{part}.")), None)


def make_optimizer(schedule: Schedule, rates: Mapping[str, float]) -> optax.GradientTransformation:
    """Works on flat dictionaries of weights. Its state is stored, so its layout must not change."""

    def rate_at(peak: float, step: Array) -> Array:
        rise = jnp.minimum(1, (step + 1) / (schedule.warmup + 1))
        done = jnp.clip((step - schedule.warmup) / max(1, schedule.steps - schedule.warmup), 0, 1)
        fall = schedule.final_rate + (1 - schedule.final_rate) * (1 + jnp.cos(jnp.pi * done)) / 2
        return peak * rise * fall * schedule.decay ** (step // schedule.decay_every)

    def matrices(weights: dict[str, Array]) -> dict[str, bool]:
        return {name: name.endswith("kernel") for name in weights}

    parts = {
        part: optax.adamw(
            functools.partial(rate_at, peak),
            b1=schedule.momentum,
            weight_decay=schedule.weight_decay,
            mask=matrices,
        )
        for part, peak in rates.items()
    }
    optimizer = optax.chain(
        optax.clip(schedule.clip_value)
        if schedule.clip_value and not schedule.clip
        else optax.clip_by_global_norm(schedule.clip or float("inf")),
        optax.partition(parts, lambda weights: {name: part_of(name, rates) for name in weights}),
    )
    if schedule.accumulate == 1:
        return optimizer
    return optax.MultiSteps(optimizer, schedule.accumulate).gradient_transformation()
