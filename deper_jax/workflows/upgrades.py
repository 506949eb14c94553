"""Lets a run go on under the command that began it, though that config has since changed."""

import logging

from ml_collections import ConfigDict

from deper_jax.configs import deper_cpu
from deper_jax.runs.fields import flatten, is_gaze
from deper_jax.runs.run import Run
from deper_jax.workflows.configuration import config_of

log = logging.getLogger(__name__)


def keep_settings(earlier: Run, config: ConfigDict) -> None:
    """A run from before `deper_cpu` steered keeps its own values in place of the new defaults."""
    if "steering" in earlier.config or is_gaze(config):
        return
    if config.steering != deper_cpu.get_config().steering:
        return
    stored = flatten(config_of(earlier.config).to_dict())
    config.update_from_flattened_dict(
        {field: stored[field] for field, new in deper_cpu.STEERING.items() if config[field] == new}
    )
    log.warning(
        "%s was begun before deper_cpu had steering, and keeps its own settings. "
        "To steer, take another workdir.",
        earlier.folder,
    )
