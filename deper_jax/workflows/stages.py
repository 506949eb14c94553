"""Takes a method through its stages, from the start or from another run's stage."""

import dataclasses
import functools
import logging
import math
from collections.abc import Sequence
from typing import Any

from ml_collections import ConfigDict

from deper_jax.errors import DeperError
from deper_jax.runs.fields import changed_inputs, differences
from deper_jax.runs.run import Run, local_folder
from deper_jax.runs.stages import StageFolder
from deper_jax.runs.weights import weights_digest, weights_of, with_weights
from deper_jax.study.study import Study
from deper_jax.study.trial import Trial
from deper_jax.tasks.methods import Method
from deper_jax.training.loop import Trainer
from deper_jax.training.mesh import Mesh
from deper_jax.training.task import Stage

log = logging.getLogger(__name__)

# Fields that have no effect on a stage's weights.
_AFTER = {
    "encoder": (
        *("method", "lora.*", "prompt.user", "prompt.system", "data.max_tokens"),
        *("backbone.max_pixels", "stages.adapter.*", "stages.tokens.*"),
    ),
    "adapter": ("stages.tokens.*",),
    "tokens": ("stages.encoder.*", "stages.adapter.*"),
}
_AFTER_ALL = ("data.k_seen", "data.k_support", "prompt.zero_shot", "prompt.few_shot*")


def start_from(path: str, method: Method, run: Run) -> tuple[tuple[Any, ...], str]:
    """Gives the method a finished stage's weights. Returns the stages left, and their digest."""
    weights, note = StageFolder(local_folder(path)).load()
    names, stage = [task.name for task in method.stages], note["stage"]
    if stage not in names:
        raise DeperError(f"start_from is {path}, but {method.config.method} has no {stage} stage.")
    digests = {name: value for name, value in run.record["digests"].items() if name != "start"}
    differing = differences(note["config"], run.config, _AFTER[stage] + _AFTER_ALL)
    if differing := differing or changed_inputs(note["digests"], digests):
        raise DeperError(f"This run cannot start from {path}: {'; '.join(differing)}.")
    log.info("Starting from %s, which took %d steps.", path, note["steps"])
    if stage == "encoder":  # It leaves LoRA untrained, and this run's may have another rank.
        weights = {name: w for name, w in weights.items() if not name.startswith("lora.")}
    method.model = with_weights(method.model, weights_of(method.model) | weights)
    return method.stages[names.index(stage) + 1 :], weights_digest(weights)


def plan_stages(
    stages: Sequence[Any], method: Method, run: Run, trials: Sequence[Trial]
) -> list[tuple[Any, Stage]]:
    """Each stage's task and schedule. What a later one cannot do is refused before the first."""
    tasks = [make_task(method.inputs, trials, method.subjects) for make_task in stages]
    plan = [(task, _stage(task.name, task.settings, task.batches_per_epoch)) for task in tasks]
    for _, stage in plan:
        if (taken := StageFolder(run.folder / "stages" / stage.name).steps_taken) > stage.steps:
            run.refuse([f"its {stage.name} stage has taken {taken} steps, not {stage.steps}"])
    stop = method.config.stop_after
    if stop and stop not in (task.name for task in tasks):
        raise DeperError(f"stop_after is {stop}, but start_from skips that stage.")
    return plan


def fit_stages(
    plan: Sequence[tuple[Any, Stage]], method: Method, run: Run, study: Study, mesh: Mesh
) -> bool:
    """Leaves the trained weights in `method`, and tells whether the run is to go on."""
    config, start = method.config, ""
    for task, stage in plan:
        folder = StageFolder(run.folder / "stages" / stage.name)
        folder.begin(start)
        if not folder.finished or folder.load()[1]["steps"] != stage.steps:
            folder.save(
                _trainer(run, study, config, mesh).fit(task, method.model, stage),
                stage=stage.name,
                steps=stage.steps,
                config=run.config,
                digests=run.record["digests"],
            )
        weights = folder.load()[0]
        method.model, start = with_weights(method.model, weights), weights_digest(weights)
        if stage.name == config.stop_after:
            log.info("Stopped after the %s stage, which is in %s.", stage.name, folder.path)
            return False
    return True


def _trainer(run: Run, study: Study, config: ConfigDict, mesh: Mesh) -> Trainer:
    from deper_jax.pipeline.dataset import Rows  # TensorFlow takes seconds to import.
    from deper_jax.pipeline.feed import feed

    batches = functools.partial(feed, Rows(study))
    return Trainer(
        run=run.folder, feed=batches, mesh=mesh, seed=config.seed, log_every=config.logging.every
    )


def _stage(name: str, settings: ConfigDict, batches_per_epoch: float) -> Stage:
    steps = settings.steps or math.ceil(settings.epochs * batches_per_epoch / settings.accumulate)
    given = {f.name: settings[f.name] for f in dataclasses.fields(Stage) if f.name in settings}
    return Stage(name=name, **given | {"steps": steps})
