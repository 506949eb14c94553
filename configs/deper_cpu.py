"""DEPER for a lab's study of short descriptions, on a laptop."""

from deper_jax.configs import token_cpu
from ml_collections import ConfigDict

# Chosen by cross-validation (docs/results.md). Stage 2 validates only at its end, since the
# lowest loss comes before the best descriptions.
STEERING = {
    "steering.enabled": True,
    "steering.rate": 1e-4,
    "stages.adapter.steps": 80,
    "stages.adapter.validate_every": 80,
    "stages.adapter.rate": 1e-4,
    "stages.adapter.encoder_trials": 5,
}


def get_config() -> ConfigDict:
    config = token_cpu.get_config()
    config.name = "deper_cpu"
    config.update_from_flattened_dict(STEERING)
    return config
