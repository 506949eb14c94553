"""PtrNet-order alone, on a laptop."""

from deper_jax.configs import gaze_cpu
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = gaze_cpu.get_config()
    config.update(name="pointer_cpu", captioner="none", pointer="order")
    config.stages.pointer.update(epochs=2.0, min_steps=240, validate_every=30)
    return config
