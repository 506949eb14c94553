"""Puts a run's vocabulary, features and weights together."""

import dataclasses
from typing import Any, Self

import jax
from flax import nnx

from deper_jax.config import config_of
from deper_jax.data.coco.bottom_up import FeatureFile
from deper_jax.data.text.vocabulary import Vocabulary
from deper_jax.errors import DeperError
from deper_jax.gaze import needs
from deper_jax.gaze.features import FeatureExtractor
from deper_jax.gaze.inputs import PhotoInputs
from deper_jax.gaze.model import GazeModel
from deper_jax.models.gaze.config import GazeConfig
from deper_jax.storage.compilations import cache_compilations
from deper_jax.storage.run import Run
from deper_jax.storage.weights import with_weights


@dataclasses.dataclass(frozen=True)
class TrainedGaze:
    run: Run
    inputs: PhotoInputs
    model: GazeModel

    @classmethod
    def of(cls, run: Run, file: FeatureFile | None) -> Self:
        """`file` must be of the kind that the run was trained on, or None if it had none."""
        cache_compilations()
        weights, config = run.trained().weights, config_of(run.config)
        check_kind(run, file)

        def find(part: str, name: str) -> str:
            """A run on labelled regions has no detector of its own."""
            return run.find_model(part, name) if part in run.record["models"] else name

        extractor = FeatureExtractor(config, run.record["labels"], file, find)
        inputs = PhotoInputs(config, extractor, Vocabulary(run.record["words"]))
        shapes = nnx.eval_shape(lambda stage: new_model(run, inputs, stage), last_stage(inputs))
        return cls(run, inputs, with_weights(shapes, jax.device_put(weights)))


def last_stage(inputs: PhotoInputs) -> Any:
    return inputs.extractor.resnet.stages[-1] if needs.fine_tuning(inputs.config) else None


def new_model(run: Run, inputs: PhotoInputs, stage: Any) -> GazeModel:
    counts = {"words": len(inputs.vocabulary), "labels": len(inputs.extractor.labels) + 1}
    sizes = GazeConfig(**counts, **run.record["widths"], **inputs.config.model)
    return GazeModel(inputs.config, sizes, stage)


def kind_of(file: FeatureFile | None) -> str:
    if file is None:
        return "features that it computes from pictures"
    labels = "named classes" if file.classes else "class numbers"
    labels = labels if file.has_labels else "no classes"
    boxes = "" if file.has_boxes else " and no boxes"
    return f"bottom-up features of width {file.width} with {labels}{boxes}"


def check_kind(run: Run, file: FeatureFile | None) -> None:
    if (own := run.record["features"]) != kind_of(file):
        given = f"{file.path} holds {kind_of(file)}" if file else "no feature file is given"
        raise DeperError(f"{run.folder} was trained on {own}, but {given}.")
