"""DEPER for a lab's study of short descriptions, on a laptop."""

from deper_jax.configs import steering_cpu
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    """Stage 1 starts from the people's habits, and so needs few steps."""
    config = steering_cpu.get_config()
    config.name = "deper_cpu"
    config.habits.enabled = True
    config.describing.update(wording=True, candidates=4)
    config.stages.encoder.update(epochs=1.0, min_steps=40, rate=3e-4, validate_every=20)
    # Habits fill only part of the embedding, so the same rate would move its readers less.
    config.stages.adapter.update(epochs=5.0, rate=2e-4)
    config.steering.rate = 2e-4
    return config
