"""The networks that a config asks for, as one model."""

from typing import Any

import jax
from flax import nnx

from deper_jax.data.coco.bottom_up import FeatureFile
from deper_jax.data.text.vocabulary import Vocabulary
from deper_jax.errors import DeperError
from deper_jax.gaze.dataset import feature_kind
from deper_jax.gaze.features import FeatureExtractor
from deper_jax.gaze.inputs import PhotoInputs
from deper_jax.gaze.variant import Variant
from deper_jax.models.encoders.resnet import ResNetStage
from deper_jax.models.gaze.captioner import CaptionNetwork
from deper_jax.models.gaze.config import GazeConfig
from deper_jax.models.gaze.pointer import PointerNetwork
from deper_jax.models.gaze.sinkhorn import SinkhornNetwork
from deper_jax.storage.compilations import cache_compilations
from deper_jax.storage.run import Run
from deper_jax.storage.weights import with_weights


class GazeModel(nnx.Module):
    """A run's networks: a `pointer`, a `captioner` or both.

    Neither's initial weights depend on the other.
    """

    def __init__(self, config: Any, sizes: GazeConfig, last_stage: ResNetStage | None) -> None:
        for_pointer, for_captioner = map(nnx.Rngs, jax.random.split(jax.random.key(config.seed)))
        variant = Variant(config)
        if variant.has_pointer:
            self.pointer = (
                SinkhornNetwork(sizes, for_pointer)
                if config.pointer == "sinkhorn"
                else PointerNetwork(sizes, for_pointer, selects=variant.pointer_selects)
            )
        if variant.has_captioner:
            gaze = variant.captioner_has_gaze
            self.captioner = CaptionNetwork(
                sizes, config.captioner, for_captioner, gaze=gaze, last_stage=last_stage
            )


def load_model(
    run: Run, file: FeatureFile | None, disk_gb: float = 0.0
) -> tuple[GazeModel, PhotoInputs]:
    """Loads a finished run's model and its inputs.

    Any `file` must hold features of the kind that the run was trained on.
    """
    cache_compilations()
    weights, config = run.model().weights, run.config
    if (own := run.recorded("features")) != feature_kind(file):
        given = f"{file.path} holds {feature_kind(file)}" if file else "no feature file is given"
        raise DeperError(f"{run.folder} was trained on {own}, but {given}.")
    extractor = FeatureExtractor(config, run.recorded("labels"), file, run, disk_gb)
    inputs = PhotoInputs(config, extractor, Vocabulary(run.recorded("words")))
    sizes = inputs.sizes(run.recorded("widths"))
    shapes = nnx.eval_shape(lambda last: GazeModel(config, sizes, last), extractor.tuned_stage)
    return with_weights(shapes, jax.device_put(weights)), inputs
