"""Puts a config's frozen models, a method and a run's weights together."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from ml_collections import ConfigDict

from deper_jax.config import config_of
from deper_jax.data.study.trial import Trial
from deper_jax.deper.frozen import FrozenModels
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.methods import METHODS, Method
from deper_jax.errors import DeperError
from deper_jax.models.encoders.encoder import ImageEncoder
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.storage.compilations import cache_compilations
from deper_jax.storage.features import FeatureCache
from deper_jax.storage.persona import Persona
from deper_jax.storage.run import Run
from deper_jax.training.mesh import Mesh


def load_inputs(config: ConfigDict, find: Callable[[str, str], str]) -> TrialInputs:
    """`find(part, name)` says where the `backbone` or the `encoder` of that name is."""
    cache_compilations()
    dtype = config.backbone.dtype
    backbone = Backbone.load(
        find("backbone", config.backbone.name),
        dtype=dtype,
        max_pixels=config.backbone.max_pixels,
        mesh=Mesh.of_host(config.mesh).grid,
    )
    backbone.decoder.remat = config.mesh.remat

    def load_encoder() -> ImageEncoder:
        return ImageEncoder.load(find("encoder", config.encoder.name), config.encoder.size, dtype)

    return TrialInputs(
        config, FrozenModels(backbone, load_encoder, FeatureCache(config.cache.disk_gb))
    )


@dataclasses.dataclass(frozen=True)
class TrainedModel:
    """`average` is the mean of the seen subjects' personas."""

    run: Run
    method: Method
    average: Persona

    @classmethod
    def of(cls, run: Run, inputs: TrialInputs | None = None) -> Self:
        weights, average, model_id = run.trained()
        if average is None:
            raise DeperError(
                f"{run.folder} is a gazing-pattern run, which has no personas. Describe images "
                "with `deper describe` alone, or with deper_jax.Captioner."
            )
        inputs = inputs or load_inputs(config_of(run.config), run.find_model)
        method = METHODS[inputs.config.method](inputs, run.record["subjects"], weights)
        name = run.folder.name
        return cls(run, method, Persona(embedding=average, model_id=model_id, model_name=name))

    def persona(self, trials: Sequence[Trial], *, seen: bool, refine: bool = False) -> Persona:
        """From all of `trials`. `seen` says that the model was trained on them."""
        embedding = self.method.embed(trials, seen)
        if refine:
            embedding = self.method.refine(embedding, trials)
        if not np.isfinite(embedding).all():
            raise DeperError(f"The trials of {trials[0].subject} gave NaN, so no persona is made.")
        return self.persona_with(embedding, trials)

    def persona_with(self, embedding: np.ndarray, trials: Sequence[Trial]) -> Persona:
        examples = self.method.examples(trials)
        return dataclasses.replace(self.average, embedding=embedding, examples=examples)
