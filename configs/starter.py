"""The newest model inside the package. docs/reference/results.md says how its study is made."""

from deper_jax.configs import deper_cpu
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = deper_cpu.get_config()
    config.name = "starter"
    config.backbone.update(name="HuggingFaceTB/SmolVLM-500M-Instruct", dtype="fastest")
    config.data.update(manner_only=True, max_tokens=80)
    config.model.update(width=48, ffn_width=48, encoder_layers=1, max_boxes=1, attention=False)
    config.describing.update(wording=True, candidates=4, graphics=True)
    config.evaluation.update(end_loops=True, batch=32)
    config.steering.update(rate=4e-4, dropout=0.1)
    config.stages.encoder.update(steps=40)
    config.stages.adapter.update(steps=144, batch=24, per_image=6, rate=4e-4, extractor_rate=1e-4)
    config.stages.adapter.update(validate_every=72, validation_batches=4)
    return config
