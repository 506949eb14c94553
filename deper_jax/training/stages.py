"""Takes a model through its stages, from the start or from another run's stage."""

import contextlib
import dataclasses
import functools
import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from deper_jax.config import config_of
from deper_jax.errors import DeperError
from deper_jax.storage import hosts, mirror
from deper_jax.storage.fields import LENGTHS, changed_inputs, differences, is_gaze
from deper_jax.storage.run import Run, local_folder, locked
from deper_jax.storage.stages import StageFolder
from deper_jax.storage.weights import Model, Weights, weights_digest, with_weights
from deper_jax.training.loop import Trainer
from deper_jax.training.mesh import Mesh
from deper_jax.training.stage import Schedule
from deper_jax.training.upgrades import keep_run_settings

log = logging.getLogger(__name__)


@contextlib.contextmanager
def resuming(folder: Path, config: ConfigDict) -> Iterator[Run | None]:
    """Holds `folder`, and gives the run in it, if any. One of another config is refused."""
    with locked(folder):
        if earlier := Run.earlier(folder):
            if is_gaze(earlier.config) != is_gaze(config):
                earlier.refuse([f"its config {earlier.config['name']} is of the other paper"])
            keep_run_settings(config, earlier.config, folder)
            fields = json.loads(config.to_json())
            earlier.refuse(differences(_completed(earlier.config), fields, LENGTHS))
        yield earlier


def start_from(run: Run, free: Mapping[str, tuple[str, ...]]) -> tuple[str, Weights]:
    """The name and weights of the finished stage that the run's config starts from.

    `free` has, for each stage of the run, patterns of the fields that do not affect its weights.
    """
    path = run.config["start_from"]
    weights, note = StageFolder(local_folder(path)).load()
    if (stage := note["stage"]) not in free:
        method = run.config.get("method", "this run")
        raise DeperError(f"start_from is {path}, but {method} has no {stage} stage.")
    digests = {name: value for name, value in run.record["digests"].items() if name != "start"}
    differing = differences(_completed(note["config"]), run.config, free[stage])
    if differing := differing or changed_inputs(note["digests"], digests):
        raise DeperError(f"This run cannot start from {path}: {'; '.join(differing)}.")
    log.info("Starting from %s, which took %d steps.", path, note["steps"])
    return stage, weights


def plan_stages(tasks: Sequence[Any], run: Run) -> list[tuple[Any, Schedule]]:
    """Each task with its schedule. What a later one cannot do is refused before the first."""
    (config, digests), *others = hosts.gather([run.config, run.record["digests"]])
    for host, (its_config, its_digests) in enumerate(others, 1):
        if differing := differences(config, its_config) + changed_inputs(digests, its_digests):
            raise DeperError(
                f"Hosts 0 and {host} do not train the same run: {'; '.join(differing)}."
            )
    plan = [(task, schedule(task.name, task.settings, task.batches_per_epoch)) for task in tasks]
    for _, stage in plan:
        if (taken := StageFolder(run.folder / "stages" / stage.name).steps_taken) > stage.steps:
            run.refuse([f"its {stage.name} stage has taken {taken} steps, not {stage.steps}"])
    stop = run.config["stop_after"]
    if stop and stop not in (task.name for task in tasks):
        raise DeperError(f"stop_after is {stop}, but start_from skips that stage.")
    return plan


def fit_stages(
    plan: Sequence[tuple[Any, Schedule]],
    model: Model,
    run: Run,
    mesh: Mesh,
    begin: Callable[[Any, Model], Sequence[Any]],
) -> Model | None:
    """The trained model, or None where `stop_after` ends the run.

    `begin(task, model)` is called before a stage trains, and gives the rows of its dataset.
    """
    start = ""
    for task, stage in plan:
        folder = StageFolder(run.folder / "stages" / stage.name)
        folder.begin(start)
        if not folder.finished or folder.load()[1]["steps"] != stage.steps:
            folder.save(
                _trainer(run, begin(task, model), mesh).fit(task, model, stage),
                stage=stage.name,
                steps=stage.steps,
                config=run.config,
                digests=run.record["digests"],
            )
        weights = folder.load()[0]
        model, start = with_weights(model, weights), weights_digest(weights)
        if stage.name == run.config["stop_after"]:
            place = mirror.address(folder.path)
            log.info("Stopped after the %s stage, which is in %s.", stage.name, place)
            return None
    return model


def _completed(stored: Mapping[str, Any]) -> Any:
    """With the defaults of fields that were added since it was stored."""
    return json.loads(config_of(stored).to_json())


def _trainer(run: Run, rows: Sequence[Any], mesh: Mesh) -> Trainer:
    from deper_jax.training.feed import feed  # TensorFlow takes seconds to import.

    seed, every = run.config["seed"], run.config["logging"]["every"]
    batches = functools.partial(feed, rows)
    return Trainer(run=run.folder, feed=batches, mesh=mesh, seed=seed, log_every=every)


def schedule(name: str, settings: ConfigDict, batches_per_epoch: float) -> Schedule:
    def steps_in(epochs: float) -> int:
        return math.ceil(epochs * batches_per_epoch / settings.accumulate)

    given = {f.name: settings[f.name] for f in dataclasses.fields(Schedule) if f.name in settings}
    given["steps"] = settings.steps or steps_in(settings.epochs)
    if "decay_epochs" in settings:
        given["decay_every"] = steps_in(settings.decay_epochs)
    return Schedule(name=name, **given)
