"""What `deper demo` trains on its simulated viewers."""

from deper_jax.configs import token_cpu
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = token_cpu.get_config()
    config.name = "demo"
    config.encoder.size = 112
    config.model.update(max_words=32, max_boxes=4)
    config.evaluation.max_tokens = 32
    config.stages.encoder.update(steps=75, batch=16)
    config.stages.adapter.update(steps=100, batch=6)
    config.stages.tokens.update(steps=100, batch=6)
    return config
