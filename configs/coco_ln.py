"""The paper's run on COCO Localized Narratives: mouse traces of 108 subjects."""

from deper_jax.configs import base
from ml_collections import ConfigDict

# As the authors number them. That these equal the corpus's `annotator_id` is not confirmed.
_UNSEEN = (0, 15, 19, 20, 30, 32, 33, 37, 39, 48, 55, 57, 67, 75, 79, 82, 89, 91, 92)


def get_config() -> ConfigDict:
    config = base.get_config()
    config.name = "coco_ln"
    config.data.unseen = tuple(map(str, _UNSEEN))
    config.cache.disk_gb = 150.0  # The features of its 123,000 pictures take about 130.
    return config
