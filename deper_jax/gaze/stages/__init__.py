"""The stages of the gazing-pattern paper: pointer network, cross-entropy and SCST."""

from deper_jax.gaze.stages.captioner import CaptionerStage
from deper_jax.gaze.stages.pointer import PointerStage
from deper_jax.gaze.stages.scst import SCSTStage

STAGES = {stage.name: stage for stage in (PointerStage, CaptionerStage, SCSTStage)}
