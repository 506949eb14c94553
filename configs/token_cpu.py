"""The paper's method on a laptop, where a person is one soft token and no more."""

from deper_jax.configs import base
from deper_jax.configs.options import shrink
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = base.get_config()
    config.name = "token_cpu"
    config.prompt.update(base.SHORT_PROMPTS, system="")
    shrink(config)
    # On the 350 training trials that these were chosen with, they are 200 and 300 steps.
    config.stages.encoder.update(steps=None, epochs=18.25, min_steps=100)
    for stage in (config.stages.adapter, config.stages.tokens):
        stage.update(steps=None, epochs=13.6, min_steps=100)
    return config
