"""The networks that a config asks for, as one model."""

from typing import Any

import jax
from flax import nnx

from deper_jax.gaze import needs
from deper_jax.models.encoders.resnet import ResNetStage
from deper_jax.models.gaze.captioner import CaptionNetwork
from deper_jax.models.gaze.config import GazeConfig
from deper_jax.models.gaze.pointer import PointerNetwork
from deper_jax.models.gaze.sinkhorn import SinkhornNetwork


class GazeModel(nnx.Module):
    """It has a `pointer`, a `captioner` or both. Neither's first weights depend on the other."""

    def __init__(self, config: Any, sizes: GazeConfig, last_stage: ResNetStage | None) -> None:
        for_pointer, for_captioner = map(nnx.Rngs, jax.random.split(jax.random.key(config.seed)))
        if "pointer" in needs.stages(config):
            self.pointer = (
                SinkhornNetwork(sizes, for_pointer)
                if config.pointer == "sinkhorn"
                else PointerNetwork(sizes, for_pointer, selects=config.pointer == "gp")
            )
        if "captioner" in needs.stages(config):
            gaze = config.gaze != "none"
            self.captioner = CaptionNetwork(
                sizes, config.captioner, for_captioner, gaze=gaze, last_stage=last_stage
            )
