"""The paper's run on Flickr30k Localized Narratives: mouse traces of 37 subjects."""

from deper_jax.configs import base
from ml_collections import ConfigDict

# As the authors number them. That these equal the corpus's `annotator_id` is not confirmed.
_UNSEEN = (*range(9), 32)


def get_config() -> ConfigDict:
    config = base.get_config()
    config.name = "flickr30k_ln"
    config.data.unseen = tuple(map(str, _UNSEEN))
    config.cache.disk_gb = 40.0  # The features of its 32,000 pictures take about 33.
    return config
