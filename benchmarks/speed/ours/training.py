"""One batch, stepped on again and again."""

from typing import Any

import jax
from flax import nnx

from deper_jax.training.mesh import Mesh
from deper_jax.training.stage import Schedule
from deper_jax.training.step import Steps


def stepper(objective: Any, model: nnx.Module, batch: Any, **stage: Any) -> tuple[Any, float]:
    """A function that takes the next step and gives its terms, and the FLOPs of one step."""
    schedule = Schedule(steps=1, validate_every=1, **stage)
    steps = Steps(objective, model, schedule, 0, Mesh(devices=jax.devices()[:1]))
    state = steps.first_state()

    def step() -> dict[str, float]:
        nonlocal state
        state, terms = steps.train(state, batch, 0)
        return jax.tree.map(float, jax.device_get(terms))

    return step, steps.flops(batch)
