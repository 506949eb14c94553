"""Keeps the commands of runs from release 0.2 working, when `deper_cpu` was today's `token_cpu`."""

import logging
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from deper_jax.config import config_of
from deper_jax.configs import deper_cpu, token_cpu
from deper_jax.storage.run import local_folder
from deper_jax.storage.stages import StageFolder

log = logging.getLogger(__name__)


def keep_run_settings(config: ConfigDict, stored: Mapping[str, Any], place: object) -> None:
    """Where `stored` has the former default and `config` the new one, the former is kept."""
    if not _steers_by_default(config) or stored["name"] != config.name:
        return
    earlier, former = config_of(stored), token_cpu.get_config()
    if earlier.steering != former.steering:
        return
    config.update_from_flattened_dict(
        {
            field: former[field]
            for field, new in deper_cpu.STEERING.items()
            if (earlier[field], config[field]) == (former[field], new)
        }
    )
    log.warning("%s is from before deper_cpu had steering, and keeps its own settings.", place)


def keep_stage_settings(config: ConfigDict) -> None:
    """The same for `start_from`. Only a finished stage 2 cannot be given steering."""
    if config.start_from and _steers_by_default(config):
        _, note = StageFolder(local_folder(config.start_from)).load()
        if note["stage"] == "adapter":
            keep_run_settings(config, note["config"], config.start_from)


def _steers_by_default(config: ConfigDict) -> bool:
    return bool(config.get("steering") == deper_cpu.get_config().steering)
