"""Scores a run's captions and sequences on held-out photos, and writes the results."""

import dataclasses
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from deper_jax.config import config_of
from deper_jax.data import bucket, copies
from deper_jax.data.files import digest, write_atomically
from deper_jax.data.study.exclusions import log_exclusions
from deper_jax.errors import DeperError
from deper_jax.gaze import needs
from deper_jax.gaze.dataset import CocoDataset, count_trained_on
from deper_jax.gaze.examples import Example
from deper_jax.gaze.predictions import PhotoPrediction, orderings, run_trials
from deper_jax.gaze.rules import RULES
from deper_jax.gaze.trained import TrainedGaze
from deper_jax.metrics import orders
from deper_jax.metrics.scorer import SCORES, Row, Scorer
from deper_jax.report.captions import Sample, caption_sections
from deper_jax.report.page import write_report
from deper_jax.storage import hosts, mirror
from deper_jax.storage.fields import changed_inputs
from deper_jax.storage.run import Run
from deper_jax.training.log import read_log

log = logging.getLogger(__name__)

_DETAILS = ("intervals", "reasons", "counts")


def evaluate_gaze(
    run: Run, other: str | os.PathLike[str] | None, out: str | os.PathLike[str] | None, split: str
) -> dict[str, Any]:
    """All of the `other` data is scored where it has no split, unless it is the run's own."""
    config = config_of(run.config)
    if other is not None:
        config.data.path = copies.resolved(other)
    elif not bucket.is_remote(config.data.path) and not Path(config.data.path).is_dir():
        raise DeperError(
            f"The run's data is no longer at {config.data.path}. If it has moved, set data.path "
            f"in {run.folder / 'config.json'}. To score other photos, pass --data."
        )
    with hosts.together():
        data = CocoDataset.load(config)
    trained = TrainedGaze.of(run, data.file)
    log_exclusions(data.folder.excluded, listed_by="metrics.json")
    marks, photos = ["val"] * (split == "val"), data.folder.photos
    if other is None:
        found = {"study": data.digest, "features": data.file.identity if data.file else ""}
        if changed := changed_inputs(run.record["digests"], found):
            raise DeperError(
                f"The data of {run.folder} has changed: {'; '.join(changed)}. Restore it, or "
                "pass it as --data."
            )
    else:
        marks.insert(0, f"{data.path.resolve().name}-{data.digest[:6]}")
    own = data.digest == run.record["digests"]["study"]
    for borrowed in (data.file and data.file.path, data.entities and data.entities.path):
        if borrowed and not own:
            log.warning("These images are looked up by id in the run's own %s.", borrowed)
    if own or data.folder.has_split:
        photos = [photo for photo in photos if photo.split == split]
    if not photos:
        raise DeperError(f"{data.path} has no usable {split} images.")
    folder, examples = (
        run.results_folder(marks, out),
        data.examples(photos, trained.inputs.extractor),
    )
    data.count(examples, trained.inputs)
    return evaluate_model(trained, data, examples, folder, split)


def evaluate_model(
    trained: TrainedGaze, data: CocoDataset, examples: Sequence[Example], folder: Path, split: str
) -> dict[str, Any]:
    return _score(trained, data, examples, run_trials(trained, examples), folder, split)


@hosts.once
def _score(
    trained: TrainedGaze,
    data: CocoDataset,
    examples: Sequence[Example],
    trials: Sequence[PhotoPrediction],
    folder: Path,
    split: str,
) -> dict[str, Any]:
    config, run = trained.inputs.config, trained.run
    write_atomically(folder / "predictions.jsonl", "".join(map(_line, trials)))
    log.info("Scoring.")
    settings: dict[str, Any] = {}
    if config.captioner == "none":
        text = _absent(SCORES, "This run has no captioner.")
        text["counts"] = {"rows": len(trials), "images": len({t.example for t in trials})}
    else:
        text, settings = _score_captions(trials, config.evaluation.language)
    if "pointer" in needs.stages(config):
        order = orders.score_orders(orderings(trials))
        order["rules"] = {rule: orders.score_orders(orderings(trials, rule)) for rule in RULES}
        order["counts"]["empty_sequences"] = sum(not trial.gaze for trial in trials)
    else:
        order = _absent(orders.SCORES, "This run has no pointer network.")
    settings |= {
        "split": split,
        "data": data.digest[:16],
        "trials": digest([(each.photo.id, each.photo.captions) for each in examples])[:16],
        "max_tokens": config.evaluation.max_tokens,
        "trained_on": count_trained_on(run.split(), (each.photo for each in examples)),
    }
    if count := settings["trained_on"]:
        log.warning("%d scored photos are in the run's training data, which flatters it.", count)
    group = text | order | {part: text[part] | order[part] for part in _DETAILS}
    group["regions"] = {"source": config.regions if needs.regions(config) else None}
    group["excluded"] = list(map(dataclasses.asdict, data.folder.excluded))
    metrics = {"test": group, "settings": settings}
    run.save_metrics(folder, metrics)
    write_report(
        folder / "report.html",
        title=run.folder.name,
        config=run.config,
        metrics=metrics,
        log=list(read_log(run.folder)),
        sections=caption_sections(run.config, metrics, list(map(_sample, trials))),
    )
    mirror.push()
    log.info("The report is %s.", mirror.address(folder / "report.html"))
    return metrics


def _score_captions(
    trials: Sequence[PhotoPrediction], language: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    gazed = any(trial.reversal_changes is not None for trial in trials)
    rows = [
        Row(
            image=trial.example.photo.name,
            prediction=trial.caption.text,
            references=trial.example.photo.captions,
            values={"reversal_changes": trial.reversal_changes} if gazed else {},
        )
        for trial in trials
        if trial.caption
    ]
    with Scorer(language=language) as scorer:
        scores = scorer.score(rows)
        scores["counts"]["truncated"] = sum(bool(t.caption and t.caption.truncated) for t in trials)
        if cut := scores["counts"]["truncated"]:
            log.warning("%d captions were cut at evaluation.max_tokens.", cut)
        return scores, scorer.settings(rows)


def _absent(keys: Sequence[str], reason: str) -> dict[str, Any]:
    details = {"intervals": {}, "reasons": dict.fromkeys(keys, reason), "counts": {}}
    return dict.fromkeys(keys) | details


def _line(trial: PhotoPrediction) -> str:
    """Without a captioner, the texts are the labels of the sequences."""
    photo = trial.example.photo
    fields: dict[str, Any] = {"image": photo.name}
    if trial.round is not None:
        fields["round"] = trial.round + 1
    if trial.caption:
        fields |= {"prediction": trial.caption.text, "references": photo.captions}
        fields["truncated"] = trial.caption.truncated
    else:
        fields |= {"prediction": trial.names(trial.gaze)}
        fields["references"] = list(map(trial.names, trial.truths))
    return json.dumps(fields | {"gaze": trial.regions.as_json()}) + "\n"


def _sample(trial: PhotoPrediction) -> Sample:
    photo = trial.example.photo
    references = zip(photo.captions, map(trial.names, trial.example.sequences), strict=True)
    return Sample(
        image=photo.path,
        name=photo.name,
        boxes=trial.regions.boxes,
        labels=trial.regions.names,
        caption=trial.caption.text if trial.caption else None,
        references=list(references),
        round=trial.round,
    )
