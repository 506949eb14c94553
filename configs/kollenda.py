"""The paper's run on Kollenda et al.: the gaze of 30 subjects, all on the same images.

Which of them the authors held out is not published. Name some in `data.unseen`, give them
`support` rows, or leave out the split column, and then the seed draws a fifth.
"""

from deper_jax.configs import base
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = base.get_config()
    config.name = "kollenda"
    config.prompt.update(base.SHORT_PROMPTS)
    for stage in (config.stages.adapter, config.stages.tokens):
        stage.update(batch=32, per_image=4)
    for stage in config.stages.values():
        stage.validate_every = 100
    return config
