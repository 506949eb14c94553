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


def make_optimizer(stage: Schedule, rates: Mapping[str, float]) -> optax.GradientTransformation:
    """Works on flat dictionaries of weights. Its state is stored, so its layout must not change."""

    def schedule(peak: float, step: Array) -> Array:
        rise = jnp.minimum(1, (step + 1) / (stage.warmup + 1))
        done = jnp.clip((step - stage.warmup) / max(1, stage.steps - stage.warmup), 0, 1)
        fall = stage.final_rate + (1 - stage.final_rate) * (1 + jnp.cos(jnp.pi * done)) / 2
        return peak * rise * fall * stage.decay ** (step // stage.decay_every)

    def matrices(weights: dict[str, Array]) -> dict[str, bool]:
        return {name: name.endswith("kernel") for name in weights}

    parts = {
        part: optax.adamw(
            functools.partial(schedule, peak),
            b1=stage.momentum,
            weight_decay=stage.weight_decay,
            mask=matrices,
        )
        for part, peak in rates.items()
    }
    optimizer = optax.chain(
        optax.clip(stage.clip_value)
        if stage.clip_value and not stage.clip
        else optax.clip_by_global_norm(stage.clip or float("inf")),
        optax.partition(parts, lambda weights: {name: part_of(name, rates) for name in weights}),
    )
    if stage.accumulate == 1:
        return optimizer
    return optax.MultiSteps(optimizer, stage.accumulate).gradient_transformation()
