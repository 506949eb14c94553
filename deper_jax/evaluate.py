"""Describes a study's held-out trials, scores them, and writes the results."""

import json
import logging
import os
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from deper_jax.data import copies
from deper_jax.data.files import digest, write_atomically
from deper_jax.data.study.exclusions import log_exclusions
from deper_jax.data.study.splits import as_strangers, enrolment_trials
from deper_jax.data.study.study import Study
from deper_jax.data.study.trial import Trial
from deper_jax.deper.predictions import Prediction, predict
from deper_jax.deper.scores import Group, row_of
from deper_jax.deper.trained import TrainedModel
from deper_jax.errors import DeperError, unknown
from deper_jax.gaze.scores import evaluate_gaze
from deper_jax.metrics.scorer import Scorer
from deper_jax.report.descriptions import description_sections
from deper_jax.report.page import write_report
from deper_jax.storage import hosts, mirror
from deper_jax.storage.fields import is_gaze
from deper_jax.storage.run import Run
from deper_jax.training.log import read_log

log = logging.getLogger(__name__)

_SPLITS = ("test", "val")


@mirror.by_address()
@hosts.together()
def evaluate(
    run: str | os.PathLike[str],
    data: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    split: str = "test",
    refine: bool = False,
) -> dict[str, Any]:
    """Writes predictions.jsonl, metrics.json and report.html, and returns the metrics.

    Args:
        run: The folder that `train` wrote.
        data: Another study, in which everyone counts as unseen.
        out: Where to write. By default that is the run, or a folder under its `evaluations/`
            where any other argument is given, so that the run's own results stay.
        split: "test", or "val" for choosing settings.
        refine: Refine the unseen subjects' personas on their support trials.
    """
    if split not in _SPLITS:
        raise unknown("split", split, _SPLITS)
    hosts.join()
    opened = Run.open(run)
    if is_gaze(opened.config):
        if refine:
            raise DeperError(f"{run} is a gazing-pattern run, which has no personas to refine.")
        return evaluate_gaze(opened, data, out, split)
    study, trials = _own_study(opened) if data is None else _other_study(opened, data)
    log_exclusions(study.excluded)
    enrollable = {trial.subject for trial in trials if trial.split in ("train", "support")}
    if not any(trial.split == split and trial.subject in enrollable for trial in trials):
        raise DeperError(f"{study.path} has no {split} rows of anyone with train or support rows.")
    marks = ["val"] * (split == "val") + ["refined"] * refine
    if data is not None:
        marks.insert(0, f"{study.path.resolve().name}-{study.digest[:6]}")
    folder = opened.results_folder(marks, out)
    model = TrainedModel.of(opened)
    model.method.inputs.count_cuts(trials, model.method.limits)
    return evaluate_model(model, study, trials, folder, split, refine)


def evaluate_model(
    model: TrainedModel,
    study: Study,
    trials: Sequence[Trial],
    folder: Path,
    split: str = "test",
    refine: bool = False,
) -> dict[str, Any]:
    method = model.method
    groups = enrol_groups(model, Study(study.path, trials), split, refine)
    group_of = {subject: group for group in groups for subject in group.personas}
    tested, left_out = _choose(model, trials, split, group_of)
    average = model.average if method.stages else None
    predictions = predict(method, tested, [group.personas for group in groups], average)
    settings = {"split": split, "data": study.digest[:16], "refined": refine, "left_out": left_out}
    return _score(model, groups, {trial: predictions[trial] for trial in tested}, settings, folder)


@hosts.once
def _score(
    model: TrainedModel,
    groups: Sequence[Group],
    predictions: Mapping[Trial, Prediction],
    given: dict[str, Any],
    folder: Path,
) -> dict[str, Any]:
    """Writes the results. `given` are those of their settings that are known already."""
    config, tested = model.method.config, list(predictions)
    group_of = {subject: group for group in groups for subject in group.personas}
    lines = [_line(predictions[trial], group_of[trial.subject].name) for trial in tested]
    write_atomically(folder / "predictions.jsonl", "".join(lines))
    if cut := sum(prediction.reply.truncated for prediction in predictions.values()):
        limit = config.evaluation.max_tokens
        log.warning("%d descriptions were cut at evaluation.max_tokens=%d.", cut, limit)

    log.info("Scoring.")
    with Scorer(language=config.evaluation.language) as scorer:
        results = {
            g.name: g.score([predictions[t] for t in tested if t.subject in g.personas], scorer)
            for g in groups
        }
        settings = scorer.settings([row_of(p) for p in predictions.values()]) if tested else {}
    settings |= given | {
        "trials": digest(
            [(group_of[t.subject].name, t.subject, t.name, t.description) for t in tested]
        )[:16],
        "max_tokens": config.evaluation.max_tokens,
        "trained_on": _count_trained_on(model.run, tested),
    }
    metrics = {name: result.metrics for name, result in results.items()} | {"settings": settings}
    model.run.save_metrics(folder, metrics)
    subjects = [subject for result in results.values() for subject in result.subjects]
    trials = [each for result in results.values() for each in result.descriptions]
    write_report(
        folder / "report.html",
        title=model.run.folder.name,
        config=model.run.config,
        metrics=metrics,
        log=list(read_log(model.run.folder)),
        sections=description_sections(model.run.config, metrics, subjects, trials),
    )
    mirror.push()
    log.info("The report is %s.", mirror.address(folder / "report.html"))
    return metrics


def _own_study(run: Run) -> tuple[Study, Sequence[Trial]]:
    if not (path := copies.local_copy(run.config["data"]["path"])).is_dir():
        raise DeperError(
            f"The run's study is no longer at {path}. If it has moved, set data.path in "
            f"{run.folder / 'config.json'}. To score other people, pass --data."
        )
    study = Study.load(path)
    return study, run.split_of(study)


def _other_study(run: Run, path: str | os.PathLike[str]) -> tuple[Study, Sequence[Trial]]:
    study = Study.load(path)
    return study, as_strangers(study, run.config["seed"], run.config["data"]["k_support"])


def enrol_groups(
    model: TrainedModel, study: Study, split: str, refine: bool = False
) -> list[Group]:
    """Everyone in each group that has a trial to score."""
    data = model.method.config.data
    groups = {"train": Group("seen", model.method), "support": Group("unseen", model.method)}
    chosen = {
        s: enrolment_trials(study.trials_of(s), data.k_seen, data.k_support) for s in study.subjects
    }
    scored = {t.subject for t in study.trials if t.split == split}
    wanted = {chosen[subject][0].split for subject in scored if chosen[subject]}
    people = [trials for trials in chosen.values() if trials and trials[0].split in wanted]

    def embed(some: Sequence[Sequence[Trial]]) -> Iterator[np.ndarray]:
        for trials in tqdm(some, desc="enrolling", delay=2, unit="subject"):
            seen = trials[0].split == "train"
            yield model.persona(trials, seen=seen, refine=refine and not seen).embedding

    personas = [model.average] * len(people)
    if model.method.personal or refine:
        personas = list(map(model.persona_with, hosts.spread(embed, people), people))
    for trials, persona in zip(people, personas, strict=True):
        groups[str(trials[0].split)].add(trials[0].subject, trials, persona)
    return list(groups.values())


def _choose(
    model: TrainedModel, trials: Sequence[Trial], split: str, enrolled: Container[str]
) -> tuple[list[Trial], int]:
    """The trials to score, and how many of the split are left out."""
    held_out = [trial for trial in trials if trial.split == split]
    tested = [trial for trial in held_out if trial.subject in enrolled]
    if without := len(held_out) - len(tested):
        log.warning("%d %s trials are not scored: their subjects have no persona.", without, split)
    limit = model.method.config.evaluation.max_trials
    if limit is not None and len(tested) > limit:
        log.warning("Of %d trials, evaluation.max_trials=%d are scored.", len(tested), limit)
        # By image, so that CLS still has people to tell apart, and alike for every seed.
        kept = set(sorted(tested, key=lambda trial: digest(trial.name))[:limit])
        tested = [trial for trial in tested if trial in kept]
    return tested, len(held_out) - len(tested)


def _count_trained_on(run: Run, tested: Sequence[Trial]) -> int:
    in_run = run.split().of_trial
    if count := sum(in_run(trial) == "train" for trial in tested):
        log.warning("%d scored trials are in the run's training data, which flatters it.", count)
    return count


def _line(prediction: Prediction, group: str) -> str:
    trial = prediction.trial
    fields = {
        "image": trial.name,
        "subject": trial.subject,
        "group": group,
        "prediction": prediction.reply.text,
        "reference": trial.description,
        "scene": trial.scene,
        "nll": prediction.nll,
        "own_wins": prediction.own_wins,
        "truncated": prediction.reply.truncated,
    }
    return json.dumps(fields) + "\n"
