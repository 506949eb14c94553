"""The paper's run on He et al.: the gaze of 5 subjects, none of them unseen."""

from deper_jax.configs import base
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = base.get_config()
    config.name = "he"
    config.data.unseen = ()
    config.prompt.update(base.SHORT_PROMPTS)
    for stage in (config.stages.adapter, config.stages.tokens):
        stage.update(batch=40, per_image=5)
    for stage in config.stages.values():
        stage.validate_every = 100
    return config
