"""`deper plan`: compiles a config's run for a TPU slice, with no TPU, data or weights."""

import logging
import os
from collections.abc import Iterator, Sequence
from typing import Any

from ml_collections import ConfigDict

from deper_jax.config import check_config, experiment_of, load_config
from deper_jax.training.mesh import Mesh
from deper_jax.training.programs import Program, measure, training_step
from deper_jax.training.slices import Slice

log = logging.getLogger(__name__)


def plan(
    config: str | os.PathLike[str] | ConfigDict, topology: str, *, exact: bool = False
) -> dict[str, Any]:
    """What each program of a run needs of the slice `topology`, such as "v5e:4x4", and if it fits.

    The run's `bytes_per_chip` and `flops_per_chip` are those of its largest program and of its
    heaviest training step. With `exact`, the compiler optimises as fully as it does in training.
    Afterwards this process can use no real TPU.
    """
    config, tpu = load_config(config), Slice.named(topology)
    chips = tpu.devices()
    return {
        "topology": str(tpu),
        **plan_on(config, chips, chips[0].device_memory_bytes_limit, exact),
    }


def plan_on(
    config: ConfigDict, devices: Sequence[Any], memory: float, exact: bool = False
) -> dict[str, Any]:
    """The same for any `devices`, which have so many bytes of `memory` each."""
    config = load_config(config, {"data.path": config.data.path or "unread"})
    check_config(config)
    mesh, found = Mesh.of(config.mesh, devices), []
    for program in programs(config, mesh):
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


def programs(config: ConfigDict, mesh: Mesh) -> Iterator[Program]:
    """The very stages that `train` would run, and then the programs that predict."""
    model, stages, predicting, resident = experiment_of(config).stand_in(config, mesh)
    for stage in stages:
        yield training_step(stage, model, mesh, resident(stage))
    yield from predicting
