"""The jitted programs of a run, and what the compiler says that each needs."""

import math
import re
from typing import Any, NamedTuple

import jax
import numpy as np

from deper_jax.training.mesh import Mesh
from deper_jax.training.sampled import SampledStage
from deper_jax.training.speed import count_flops
from deper_jax.training.stage import Schedule, Stage
from deper_jax.training.step import Steps

_NEEDED = re.compile(r"(Used |temporaries \()([\d.]+)([KMGT])\b")


class Program(NamedTuple):
    """Sizes are those on the fullest chip.

    Attributes:
        batch: The examples that it takes at once, on all of its `chips`, without padding.
        flops: On all of its chips, padding included.
        arguments_size: The bytes of its arguments, which stay on the chip even if it ignores them.
        resident: The bytes that are no argument, and are on the chip while it runs.
    """

    name: str
    lowered: Any
    chips: int
    batch: int
    flops: float
    arguments_size: int
    resident: int


def size_on_a_chip(tree: Any) -> int:
    """In bytes. An array without a sharding counts whole."""

    def size(array: Any) -> int:
        sharding = getattr(array, "sharding", None)
        shape = sharding.shard_shape(array.shape) if sharding else np.shape(array)
        return math.prod(shape) * array.dtype.itemsize

    return sum(map(size, jax.tree.leaves(tree)))


def on_first_chip(tree: Any, mesh: Mesh) -> Any:
    chip = jax.sharding.SingleDeviceSharding(mesh.grid.devices.flat[0])
    return jax.tree.map(lambda x: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=chip), tree)


def training_step(stage: Stage, model: Any, mesh: Mesh, resident: int) -> Program:
    """A stage's step, for the shapes that it states."""
    steps = Steps(stage, model, Schedule.of(stage), 0, mesh)  # It tells the stage how rows split.
    batch, arguments_size = stage.batch_shapes(), size_on_a_chip(mesh.place(stage.frozen))
    resident += 2 * size_on_a_chip(model)  # As the stage got it, and at its best validation.
    rows = jax.tree.leaves(batch)[0].shape[0]
    if isinstance(stage, SampledStage):  # Its first axis is of images, and is padded.
        rows = math.prod(stage.sampler.shape)
    name = f"{stage.name} stage"
    return Program(
        name, steps.lower(batch), mesh.size, rows, steps.flops(batch), arguments_size, resident
    )


def program_of(
    name: str, function: Any, *arguments: Any, chips: int, batch: int, resident: int, **named: Any
) -> Program:
    """One call of a jitted `function`."""
    traced = function.trace(*arguments, **named)
    flops, arguments_size = count_flops(traced.jaxpr), size_on_a_chip(arguments)
    return Program(name, traced.lower(), chips, batch, flops, arguments_size, resident)


def measure(program: Program, memory: float, exact: bool) -> dict[str, Any]:
    """Compiles the program for chips of so many bytes of `memory`.

    Unless `exact`, the compiler spends its least effort on the program's speed.
    """
    found = {"name": program.name, "chips": program.chips, "batch": program.batch}
    found["flops_per_chip"] = program.flops / program.chips
    try:
        compiled = program.lowered.compile(
            None if exact else {"exec_time_optimization_effort": -1.0}
        )
    except jax.errors.JaxRuntimeError as error:
        if not ("RESOURCE_EXHAUSTED" in str(error) and "hbm" in str(error).lower()):
            raise
        size = max(program.resident + _needed(str(error), program.arguments_size), int(memory) + 1)
        return found | {"compiler_flops_per_chip": None, "bytes_per_chip": size, "fits": False}
    used = compiled.memory_analysis()
    size = program.resident + max(program.arguments_size, used.argument_size_in_bytes)
    size += used.output_size_in_bytes - used.alias_size_in_bytes
    size += used.temp_size_in_bytes + used.generated_code_size_in_bytes
    found["compiler_flops_per_chip"] = compiled.cost_analysis().get("flops")
    return found | {"bytes_per_chip": size, "fits": size <= memory}


def _needed(refusal: str, arguments_size: int) -> int:
    """The compiler names either all the bytes that it would have used, or only its temporaries."""
    if not (match := _NEEDED.search(refusal)):
        return arguments_size
    size = int(float(match[2]) * 1024 ** (1 + "KMGT".index(match[3])))
    return size if match[1] == "Used " else arguments_size + size
