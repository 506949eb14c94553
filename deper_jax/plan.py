"""Compiles a config's run for a TPU slice, with no TPU, data or weights."""

import logging
from collections.abc import Sequence
from typing import Any

from ml_collections import ConfigDict

from deper_jax.config import load_config
from deper_jax.deper import planning as deper
from deper_jax.gaze import planning as gaze
from deper_jax.storage.fields import is_gaze
from deper_jax.training.config_checks import check_config
from deper_jax.training.mesh import Mesh
from deper_jax.training.programs import measure

log = logging.getLogger(__name__)


def plan(
    config: ConfigDict, devices: Sequence[Any], memory: float, exact: bool = False
) -> dict[str, Any]:
    """What each program of the run needs of `devices`, which have so many bytes of `memory` each.

    The run's `bytes_per_chip` and `flops_per_chip` are those of its largest program and of its
    heaviest training step, if it has any.
    """
    config = load_config(config, {"data.path": "unread"})
    check_config(config)
    mesh = Mesh.of(config.mesh, devices)
    found = []
    for program in (gaze if is_gaze(config) else deper).programs(config, mesh):
        log.info("Compiling: %s", program.name)
        found.append(measure(program, memory, exact))
    steps = [each for each in found if each["name"].endswith(" stage")] or found
    return {
        "config": config.name,
        "chips": len(devices),
        "hosts": len({device.process_index for device in devices}),
        "mesh": dict(mesh.grid.shape),
        "bytes_per_chip": max(each["bytes_per_chip"] for each in found),
        "bytes_available": memory,
        "flops_per_chip": max(each["flops_per_chip"] for each in steps),
        "fits": all(each["fits"] for each in found),
        "programs": found,
    }
