"""From COCO-format data and a config to an evaluated run."""

import dataclasses
import json
import logging
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from deper_jax.data import copies
from deper_jax.data.files import digest
from deper_jax.data.study.exclusions import log_exclusions
from deper_jax.data.text.glove import label_vectors
from deper_jax.data.text.vocabulary import Vocabulary
from deper_jax.errors import DeperError
from deper_jax.gaze import needs
from deper_jax.gaze.dataset import PATHS, CocoDataset
from deper_jax.gaze.features import FeatureExtractor
from deper_jax.gaze.inputs import PhotoInputs
from deper_jax.gaze.model import GazeModel
from deper_jax.gaze.scores import evaluate_model
from deper_jax.gaze.stages.captioner import CaptionerStage
from deper_jax.gaze.stages.pointer import PointerStage
from deper_jax.gaze.stages.scst import SCSTStage
from deper_jax.gaze.trained import TrainedGaze, kind_of, last_stage, new_model
from deper_jax.metrics.scorer import check_tools
from deper_jax.storage import hosts
from deper_jax.storage.compilations import cache_compilations
from deper_jax.storage.fields import changed_inputs
from deper_jax.storage.run import Run, Trained
from deper_jax.storage.weights import weights_digest, weights_of, with_weights
from deper_jax.training.mesh import Mesh
from deper_jax.training.stages import fit_stages, plan_stages, resuming, start_from

log = logging.getLogger(__name__)

TASKS = {task.name: task for task in (PointerStage, CaptionerStage, SCSTStage)}
_BIAS = "captioner.output.bias"
# Fields that have no effect on a stage's weights.
_AFTER = {
    "pointer": (
        *("captioner", "gaze", "scst", "loss.*", "stages.captioner.*", "stages.scst.*"),
        *("data.min_count", "data.max_words", "encoder.fine_tune", "model.width", "model.heads"),
        *("model.refiner_layers", "model.dropout", "model.attention_dropout", "model.aoa_dropout"),
    ),
    "captioner": ("scst", "stages.scst.*"),
    "scst": (),
}


def train_gaze(config: ConfigDict, folder: Path) -> dict[str, Any] | None:
    for name in PATHS:
        config.data[name] = config.data[name] and copies.resolved(config.data[name])
    if config.data.features and config.regions != "detected":
        log.info("The regions are the detected ones of data.features.")
        config.regions = "detected"
    fields, mesh = json.loads(config.to_json()), Mesh.of(config.mesh)
    with hosts.together():
        data = CocoDataset.load(config)
    with resuming(folder, config) as earlier:
        cache_compilations()
        log_exclusions(data.folder.excluded, listed_by="run.json")
        warnings = hosts.once(check_tools)(config.evaluation.language)
        for warning in warnings * (config.captioner != "none"):
            log.warning("%s", warning)
        if not data.folder.has_split:
            log.info("%s has no dataset_coco.json, so a split is drawn.", data.path)
        inputs = _inputs(config, data, earlier)
        glove = _glove(inputs, data)
        run = Run(folder, fields, _record(inputs, data, glove))
        model, stages = _first_model(run, inputs, data, glove), needs.stages(config)
        if config.start_from:
            model, stages = _take_over(model, stages, run)
        if earlier:
            earlier.refuse(changed_inputs(earlier.record["digests"], run.record["digests"]))
        examples = data.examples(data.folder.photos, inputs.extractor)
        run.record["cuts"].update(data.count(examples, inputs))
        plan = plan_stages([TASKS[name](inputs, examples) for name in stages], run)
        run.save(data.split())

        trained = fit_stages(plan, model, run, mesh, lambda task, model: task.begin(model))
        if trained is None:
            return None
        weights = jax.device_get(weights_of(trained))
        run.save_trained(Trained(weights, None, digest(weights_digest(weights))[:12]))
        tested = [example for example in examples if example.photo.split == "test"]
        if not tested:
            log.warning("%s has no test images, so the run ends without scores.", data.path)
            return None
        return evaluate_model(TrainedGaze(run, inputs, trained), data, tested, folder, "test")


def _inputs(config: ConfigDict, data: CocoDataset, earlier: Run | None) -> PhotoInputs:
    if not data.training_captions:
        raise DeperError(f"{data.path} has no usable training images.")
    if needs.regions(config) and config.regions == "labelled" and not data.folder.labels:
        raise DeperError(
            f"{data.path} has no instances*.json with labelled boxes. Add one, or take the option "
            "regions=detected."
        )
    vocabulary = Vocabulary.of(data.training_captions, config.data.min_count)
    if not vocabulary.words and config.captioner != "none":
        raise DeperError(f"No word occurs data.min_count={config.data.min_count} times. Lower it.")
    find = earlier.find_model if earlier else lambda _, name: name
    extractor = FeatureExtractor(config, data.labels(config), data.file, find)
    if (
        0
        < config.cache.disk_gb
        < (gigabytes := extractor.cached_bytes() * len(data.folder.photos) / 1e9)
    ):
        log.warning(
            "The features take %.0f GB, so those past cache.disk_gb are computed in every epoch.",
            gigabytes,
        )
    return PhotoInputs(config, extractor, vocabulary)


def _glove(inputs: PhotoInputs, data: CocoDataset) -> np.ndarray | None:
    if not inputs.config.data.glove or not needs.region_encoder(inputs.config):
        return None
    if data.file and not (data.file.has_labels and data.classes):
        raise DeperError(
            f"data.glove needs the regions' class names: classes in {data.file.path}, and their "
            "names in data.classes."
        )
    return label_vectors(copies.local_copy(inputs.config.data.glove), inputs.extractor.labels)


def _record(inputs: PhotoInputs, data: CocoDataset, glove: np.ndarray | None) -> dict[str, Any]:
    used = {"encoder": needs.encoder(inputs.config), "detector": needs.detector(inputs.config)}
    models = {part: inputs.extractor.pretrained(part) for part in used if used[part]}
    digests = {part: models[part].fingerprint if used[part] else "" for part in used} | {
        "study": data.digest,
        "features": data.file.identity if data.file else "",
        "glove": "" if glove is None else weights_digest({"glove": glove}),
        "start": "",
    }
    return {
        "models": {part: model.source for part, model in models.items()},
        "digests": digests,
        "features": kind_of(data.file),
        "widths": inputs.extractor.widths()
        | {"glove_width": None if glove is None else glove.shape[1]},
        "cuts": {},
        "classes": list(data.classes),
        "labels": list(inputs.extractor.labels),
        "words": inputs.vocabulary.words,
        "excluded": list(map(dataclasses.asdict, data.folder.excluded)),
    }


def _first_model(
    run: Run, inputs: PhotoInputs, data: CocoDataset, glove: np.ndarray | None
) -> GazeModel:
    """A captioner starts out knowing how common each word is, which Adam is slow to learn."""
    model = jax.jit(lambda stage: new_model(run, inputs, stage))(last_stage(inputs))
    weights = weights_of(model)
    if _BIAS in weights:
        weights[_BIAS] = inputs.vocabulary.log_frequencies(data.training_captions)
    if glove is not None:
        weights |= {name: np.pad(glove, ((1, 0), (0, 0))) for name in weights if ".labels." in name}
    return with_weights(model, weights)


def _take_over(
    model: GazeModel, stages: tuple[str, ...], run: Run
) -> tuple[GazeModel, tuple[str, ...]]:
    """The model with the weights that the run starts from, and the stages left."""
    stage, weights = start_from(run, {name: _AFTER[name] for name in stages})
    if stage == "pointer":
        weights = {name: w for name, w in weights.items() if name.startswith("pointer.")}
    run.record["digests"]["start"] = weights_digest(weights)
    return with_weights(model, weights_of(model) | weights), stages[stages.index(stage) + 1 :]
