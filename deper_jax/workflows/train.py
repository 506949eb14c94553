"""From a study and a config to an evaluated run."""

import dataclasses
import functools
import json
import logging
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from tqdm.auto import tqdm

from deper_jax.errors import DeperError
from deper_jax.files import digest
from deper_jax.metrics.scorer import check_tools
from deper_jax.models.hub import Pretrained
from deper_jax.runs.fields import differences
from deper_jax.runs.run import Run, Trained, local_folder, locked
from deper_jax.runs.splits import SavedSplit
from deper_jax.runs.stages import StageFolder
from deper_jax.runs.weights import Weights, weights_digest, weights_of, with_weights
from deper_jax.study.exclusions import log_exclusions
from deper_jax.study.splits import enrolment_trials, with_splits
from deper_jax.study.study import Study
from deper_jax.study.trial import Trial
from deper_jax.tasks.methods import METHODS, DeperMethod, Method
from deper_jax.training.loop import Trainer
from deper_jax.training.mesh import Mesh
from deper_jax.training.task import Stage
from deper_jax.workflows.config_checks import check_config
from deper_jax.workflows.configuration import load_config
from deper_jax.workflows.evaluate import evaluate_model
from deper_jax.workflows.trained import TrainedModel, load_inputs

log = logging.getLogger(__name__)

_SUBJECTS_IN_AVERAGE = 100
_INPUTS = {
    "study": "the study's contents differ",
    "backbone": "the backbone's weights differ",
    "encoder": "the image encoder's weights differ",
    "split": "the split differs",
    "start": "start_from gives other weights",
}


def train(
    config: str | os.PathLike[str] | ConfigDict, workdir: str | os.PathLike[str]
) -> dict[str, Any] | None:
    """Trains every stage, going on from any checkpoint in `workdir`, and then evaluates.

    `config` is whatever `load_config` takes. Returns the contents of metrics.json, or None where
    `config.stop_after` ends the run early.
    """
    config, folder = load_config(config), local_folder(workdir)
    check_config(config)
    config.data.path = str(local_folder(config.data.path))
    fields = json.loads(config.to_json())
    mesh, study = Mesh(config.mesh.data), Study.load(config.data.path)
    with locked(folder):
        earlier = Run.earlier(folder, fields)
        log_exclusions(study.excluded)
        trials = _split(study, config, earlier)
        for warning in check_tools(config.evaluation.language):
            log.warning("%s", warning)

        inputs = load_inputs(config, earlier.find_model if earlier else lambda _, name: name)
        subjects = sorted({trial.subject for trial in trials if trial.split == "train"})
        method = METHODS[config.method](inputs, subjects)
        if method.stages and not subjects:
            raise DeperError(f"{study.path} has no training trials. Mark some rows as train.")
        run = Run(folder, fields, _record(method, study, trials))
        done = _start_from(config.start_from, method, run) if config.start_from else 0
        if earlier:
            earlier.refuse(_changed(earlier.record["digests"], run.record["digests"]))
        run.save(SavedSplit.of(trials))

        if not _fit_stages(method, method.stages[done:], run, study, trials, mesh):
            return None
        weights = {name: np.asarray(w) for name, w in weights_of(method.model).items()}
        made_of = config.method, run.record["digests"], fields["prompt"], fields["model"]
        model_id = digest(weights_digest(weights), *made_of)[:12]
        run.save_trained(Trained(weights, _average_persona(method, trials), model_id))
        return evaluate_model(TrainedModel.of(run, inputs), study, trials, folder)


def _split(study: Study, config: ConfigDict, earlier: Run | None) -> Sequence[Trial]:
    if earlier is None:
        return with_splits(study, config.seed, config.data.k_support, config.data.unseen)
    earlier.refuse(_changed(earlier.record["digests"], {"study": study.digest}))
    return earlier.split_of(study)


def _changed(before: dict[str, str], now: dict[str, str]) -> list[str]:
    return [_INPUTS[name] for name, value in now.items() if before.get(name) != value]


def _record(method: Method, study: Study, trials: Sequence[Trial]) -> dict[str, Any]:
    frozen = method.inputs.frozen
    models: dict[str, Pretrained] = {"backbone": frozen.backbone.pretrained}
    if isinstance(method, DeperMethod):
        models["encoder"] = frozen.encoder.pretrained
    return {
        "subjects": list(method.subjects),
        "cuts": method.inputs.count_cuts(trials, method.limits),
        "models": {part: model.source for part, model in models.items()},
        "digests": {part: model.fingerprint for part, model in models.items()}
        | {"study": study.digest, "split": digest([t.split for t in trials]), "start": ""},
    }


def _start_from(path: str, method: Method, run: Run) -> int:
    """Gives the method the weights of another run's stage, and counts the stages that this ends."""
    weights, note = StageFolder(local_folder(path)).load()
    names = [stage.name for stage in method.stages]
    digests = {name: value for name, value in run.record["digests"].items() if name != "start"}
    differing = _changed(note["digests"], digests)
    differing += differences({"model": note["model"]}, {"model": run.config["model"]})
    own = weights_of(method.model)
    if note["stage"] not in names:
        differing.append(f"{method.config.method} has no {note['stage']} stage")
    elif note["stage"] != "encoder" and note["method"] != method.config.method:
        differing.append(f"it was trained with method={note['method']}")
    elif odd := [n for n in own.keys() & weights.keys() if own[n].shape != weights[n].shape]:
        differing.append(f"{min(odd)} has another shape")
    if differing:
        raise DeperError(f"This run cannot start from {path}: {'; '.join(differing)}.")
    method.model = with_weights(method.model, own | weights)
    run.record["digests"]["start"] = weights_digest(weights)
    return names.index(note["stage"]) + 1


def _fit_stages(
    method: Method,
    stages: Sequence[Any],
    run: Run,
    study: Study,
    trials: Sequence[Trial],
    mesh: Mesh,
) -> bool:
    """Leaves the trained weights in `method`, and tells whether the run is to go on."""
    config, start = method.config, ""
    for make_task in stages:
        task = make_task(method.inputs, trials, method.subjects)
        stage = _stage(task.name, task.settings, task.batches_per_epoch)
        folder = StageFolder(run.folder / "stages" / stage.name)
        folder.begin(start)
        if not folder.finished or folder.load()[1]["steps"] != stage.steps:
            folder.save(
                _trainer(run, study, config, mesh).fit(task, method.model, stage),
                stage=stage.name,
                steps=stage.steps,
                method=config.method,
                model=run.config["model"],
                digests=run.record["digests"],
            )
        weights: Weights = folder.load()[0]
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
    return Stage(**given | {"name": name, "steps": steps})


def _average_persona(method: Method, trials: Sequence[Trial]) -> np.ndarray:
    if not method.stages:
        return method.embed([], seen=False)
    study, data = Study(Path(), trials), method.config.data
    subjects = sorted(method.subjects, key=digest)[:_SUBJECTS_IN_AVERAGE]
    embeddings = [
        method.embed(enrolment_trials(study.trials_of(s), data.k_seen, data.k_support), seen=True)
        for s in tqdm(subjects, desc="average persona", delay=2, leave=False)
    ]
    return np.mean(embeddings, axis=0)
