"""What `deper demo` trains on its simulated viewers."""

from deper_jax.configs import token_cpu
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = token_cpu.get_config()
    config.name = "demo"
    config.encoder.size = 112
    config.model.update(max_words=32, max_boxes=4, encoder_layers=1, decoder_layers=1)
    config.evaluation.max_tokens = 32
    config.stages.encoder.update(steps=60, batch=16, validate_every=None)
    # With steering, stage 2 needs under half of the steps.
    config.steering.update(enabled=True, rate=4e-4)
    config.stages.adapter.update(steps=40, batch=6, rate=1e-3, warmup=4, validate_every=None)
    config.stages.tokens.update(steps=100, batch=6)
    return config
