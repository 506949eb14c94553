"""The supplement's run on YFCC100M: Flickr users' own short captions, without attention.

Each of CSMN's test users needs `support` rows as well as `test` rows.
"""

from deper_jax.configs import base
from ml_collections import ConfigDict


def get_config() -> ConfigDict:
    config = base.get_config()
    config.name = "yfcc"
    config.prompt.update(base.SHORT_PROMPTS)
    config.model.update(attention=False, max_words=32)
    config.data.max_tokens = config.evaluation.max_tokens = 48
    return config
