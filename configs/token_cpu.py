"""The paper's method on a laptop, where a person is one soft token and no more."""

from deper_jax.configs import base
from deper_jax.configs.options import shrink
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = base.get_config()
    config.name = "token_cpu"
    config.prompt.update(base.SHORT_PROMPTS, system="")
    shrink(config)
    return config
