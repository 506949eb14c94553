"""The model inside the package. docs/reference/results.md says how its study is made."""

from deper_jax.configs import token_cpu
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = token_cpu.get_config()
    config.name = "starter"
    config.encoder.size = 112
    config.model.max_boxes = 12
    config.data.max_tokens = 80
    config.evaluation.end_loops = True
    config.stages.encoder.update(steps=600, validate_every=100)
    config.stages.adapter.update(steps=480, per_image=6, encoder_trials=5, extractor_rate=1e-3)
    config.stages.adapter.update(validate_every=60, validation_batches=12)
    return config
