"""What a run may take up: its own folder's earlier work, or a finished stage of another run."""

import dataclasses
import logging
from collections.abc import Sequence

from deper_jax.errors import DeperError
from deper_jax.storage import exchange
from deper_jax.storage.fields import LENGTHS, changed_inputs, differences, flatten, nest
from deper_jax.storage.folder import Folder
from deper_jax.storage.run import Run
from deper_jax.storage.stages import StageFolder
from deper_jax.storage.weights import Model, weights_digest, weights_of, with_weights
from deper_jax.training.stage import Schedule, Stage

log = logging.getLogger(__name__)


def start_from(run: Run, model: Model, stages: Sequence[Stage]) -> tuple[Model, Sequence[Stage]]:
    """The model with the weights of the stage in `start_from`, and the stages after that one."""
    path, names = run.fields["start_from"], [stage.name for stage in stages]
    weights, note = StageFolder(Folder.open(path)).load()
    if note["stage"] not in names:
        raise DeperError(f"start_from is {path}, but this run has no {note['stage']} stage.")
    place = names.index(note["stage"])
    differing = differences(note["config"], run.fields, stages[place].unaffected_by + LENGTHS)
    for stage in stages[: place + 1]:
        there = _length(Schedule.of(stage, note["config"]["stages"][stage.name]))
        if there != (here := _length(Schedule.of(stage))):
            differing.append(f"its {stage.name} stage has {there} in the run and {here} here")
    if differing := differing or changed_inputs(note["digests"], _inputs(run)):
        raise DeperError(f"This run cannot start from {path}: {'; '.join(differing)}.")
    if (stop := run.fields["stop_after"]) and stop not in names[place + 1 :]:
        raise DeperError(f"stop_after is {stop}, but start_from skips that stage.")
    log.info("Starting from %s, which took %d steps.", path, note["steps"])
    weights = {
        name: w for name, w in weights.items() if name.startswith(stages[place].transferred_prefix)
    }
    run.record["digests"]["start"] = weights_digest(weights)
    return with_weights(model, weights_of(model) | weights), stages[place + 1 :]


def go_on_from(earlier: Run, run: Run, stages: Sequence[Stage]) -> Run:
    """Refuses a `run` that has other inputs than the `earlier` one in its folder, or fewer steps.

    A stage that began with a number of steps keeps it, where the new config leaves its length to
    the data and that would be shorter.
    """
    earlier.refuse(changed_inputs(earlier.record["digests"], run.record["digests"]))
    kept = {}
    for stage in stages:
        steps, before = Schedule.of(stage).steps, earlier.fields["stages"][stage.name]["steps"]
        if stage.settings["steps"] is None and steps < (before or 0):
            steps = stage.settings["steps"] = kept[f"stages.{stage.name}.steps"] = before
            log.info("The %s stage keeps the %d steps that it began with.", stage.name, steps)
        if (taken := run.stage(stage.name).steps_taken) > steps:
            earlier.refuse([f"its {stage.name} stage has taken {taken} steps, not {steps}"])
    return dataclasses.replace(run, fields=nest(flatten(run.fields) | kept))


def check_hosts_agree(run: Run) -> None:
    """Each host has read its own config and data, and all must have found the same."""
    (config, digests), *others = exchange.gather([run.fields, run.record["digests"]])
    for host, (its_config, its_digests) in enumerate(others, 1):
        if differing := differences(config, its_config) + changed_inputs(digests, its_digests):
            raise DeperError(
                f"Hosts 0 and {host} do not train the same run: {'; '.join(differing)}."
            )


def _length(schedule: Schedule) -> str:
    every = min(schedule.validate_every or schedule.steps, schedule.steps)
    return f"{schedule.steps} steps, validated every {every},"


def _inputs(run: Run) -> dict[str, str]:
    return {name: value for name, value in run.record["digests"].items() if name != "start"}
