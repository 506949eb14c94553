"""DEPER for a lab's study of short descriptions, on a laptop."""

from deper_jax.configs import base
from deper_jax.configs.options import shrink
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = base.get_config()
    config.name = "deper_cpu"
    config.prompt.update(base.SHORT_PROMPTS, system="")
    shrink(config)
    return config
