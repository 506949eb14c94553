"""From a study and a config to an evaluated run."""

import functools
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from tqdm.auto import tqdm

from deper_jax.config import load_config
from deper_jax.data import copies
from deper_jax.data.files import digest
from deper_jax.data.study.exclusions import log_exclusions
from deper_jax.data.study.splits import enrolment_trials, with_splits
from deper_jax.data.study.study import Study
from deper_jax.data.study.trial import Trial
from deper_jax.deper.methods import METHODS, DeperMethod, Method
from deper_jax.deper.trained import TrainedModel, load_inputs
from deper_jax.errors import DeperError
from deper_jax.evaluate import evaluate_model
from deper_jax.gaze.experiment import train_gaze
from deper_jax.metrics.scorer import check_tools
from deper_jax.models.hub import Pretrained
from deper_jax.storage import hosts, mirror
from deper_jax.storage.fields import changed_inputs, is_gaze
from deper_jax.storage.run import Run, Trained, local_folder
from deper_jax.storage.splits import SavedSplit
from deper_jax.storage.weights import weights_digest, weights_of, with_weights
from deper_jax.training.config_checks import check_config
from deper_jax.training.mesh import Mesh
from deper_jax.training.stages import fit_stages, plan_stages, resuming, start_from
from deper_jax.training.upgrades import keep_stage_settings

log = logging.getLogger(__name__)

_SUBJECTS_IN_AVERAGE = 100
# Fields that have no effect on a stage's weights.
_AFTER = {
    "encoder": (
        *("method", "lora.*", "prompt.user", "prompt.system", "data.max_tokens"),
        *("backbone.max_pixels", "steering.*", "stages.adapter.*", "stages.tokens.*"),
    ),
    "adapter": ("stages.tokens.*",),
    "tokens": ("steering.*", "stages.encoder.*", "stages.adapter.*"),
}
_AFTER_ALL = ("data.k_seen", "data.k_support", "prompt.zero_shot", "prompt.few_shot*")


@mirror.by_address()
@hosts.together()
def train(
    config: str | os.PathLike[str] | ConfigDict, workdir: str | os.PathLike[str]
) -> dict[str, Any] | None:
    """Trains every stage, going on from any checkpoint in `workdir`, and then evaluates.

    `config` is whatever `load_config` takes. Returns the contents of metrics.json, or None where
    `config.stop_after` ends the run early.
    """
    hosts.join()
    config, folder = load_config(config), local_folder(workdir)
    check_config(config)
    if is_gaze(config):
        return train_gaze(config, folder)
    config.data.path = copies.resolved(config.data.path)
    mesh, study = Mesh.of(config.mesh), Study.load(config.data.path)
    with resuming(folder, config) as earlier:
        keep_stage_settings(config)
        fields = json.loads(config.to_json())
        log_exclusions(study.excluded)
        trials = _split(study, config, earlier)
        if not any(trial.split == "test" for trial in trials):
            log.warning("%s has no test rows, so the run will end without scores.", study.path)
        for warning in hosts.once(check_tools)(config.evaluation.language):
            log.warning("%s", warning)

        inputs = load_inputs(config, earlier.find_model if earlier else lambda _, name: name)
        subjects = sorted({trial.subject for trial in trials if trial.split == "train"})
        method = METHODS[config.method](inputs, subjects)
        if method.stages and not subjects:
            raise DeperError(f"{study.path} has no training trials. Mark some rows as train.")
        run = Run(folder, fields, _record(method, study, trials))
        stages = _take_over(method, run) if config.start_from else method.stages
        if earlier:
            earlier.refuse(changed_inputs(earlier.record["digests"], run.record["digests"]))
        plan = plan_stages([stage(inputs, trials, method.subjects) for stage in stages], run)
        run.save(SavedSplit.of(trials))

        rows = functools.cache(lambda: _rows(study))
        if (model := fit_stages(plan, method.model, run, mesh, lambda *_: rows())) is None:
            return None
        method.model = model
        weights = {name: np.asarray(w) for name, w in weights_of(method.model).items()}
        made_of = config.method, run.record["digests"], fields["prompt"], fields["model"]
        model_id = digest(weights_digest(weights), *made_of)[:12]
        run.save_trained(Trained(weights, _average_persona(method, trials), model_id))
        return evaluate_model(TrainedModel.of(run, inputs), study, trials, folder)


def _rows(study: Study) -> Sequence[Trial]:
    from deper_jax.training.dataset import Rows  # TensorFlow takes seconds to import.

    return Rows(study)


def _take_over(method: Method, run: Run) -> tuple[Any, ...]:
    """Gives the method the weights that the run starts from. Returns the stages left."""
    names = [task.name for task in method.stages]
    stage, weights = start_from(run, {name: _AFTER[name] + _AFTER_ALL for name in names})
    if stage == "encoder":  # It leaves LoRA and steering untrained, and this run's may differ.
        weights = {name: w for name, w in weights.items() if name.startswith("deper.")}
    method.model = with_weights(method.model, weights_of(method.model) | weights)
    run.record["digests"]["start"] = weights_digest(weights)
    return method.stages[names.index(stage) + 1 :]


def _split(study: Study, config: ConfigDict, earlier: Run | None) -> Sequence[Trial]:
    if earlier is None:
        return with_splits(study, config.seed, config.data.k_support, config.data.unseen)
    earlier.refuse(changed_inputs(earlier.record["digests"], {"study": study.digest}))
    return earlier.split_of(study)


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


def _average_persona(method: Method, trials: Sequence[Trial]) -> np.ndarray:
    if not method.stages:
        return method.embed([], seen=False)
    study, data = Study(Path(), trials), method.config.data
    subjects = sorted(method.subjects, key=digest)[:_SUBJECTS_IN_AVERAGE]
    chosen = [enrolment_trials(study.trials_of(s), data.k_seen, data.k_support) for s in subjects]

    def embed(some: Sequence[Sequence[Trial]]) -> list[np.ndarray]:
        bar = tqdm(some, desc="average persona", delay=2, leave=False)
        return [method.embed(trials, seen=True) for trials in bar]

    return np.mean(hosts.spread(embed, chosen), axis=0)
