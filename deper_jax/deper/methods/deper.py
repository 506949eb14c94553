"""DEPER, alone or with LoRA."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array

from deper_jax.data.images import Picture
from deper_jax.data.study.trial import Trial
from deper_jax.data.text.wording import Wording
from deper_jax.deper.methods.base import Method
from deper_jax.deper.refinement import Embedding, tune
from deper_jax.deper.stages.adapter import AdapterStage
from deper_jax.deper.stages.encoder import EncoderStage
from deper_jax.models.deper.config import DeperConfig
from deper_jax.models.deper.model import Adapter, Deper, Encoding
from deper_jax.models.deper.steering import Steering
from deper_jax.models.vlm.generation import Request, TextGenerator
from deper_jax.models.vlm.lora import LoRA
from deper_jax.models.vlm.vision import ImageTokens
from deper_jax.storage.persona import Persona
from deper_jax.storage.weights import Weights


class DeperModel(nnx.Module):
    """DEPER, with whichever of LoRA and steering carry its embedding into the backbone."""

    def __init__(self, deper: Deper, lora: LoRA | None, steering: Steering | None) -> None:
        self.deper, self.lora, self.steering = deper, lora, steering

    def adapt(self, z_s: Any, key: Array | None = None) -> tuple[Array, Array | None]:
        """The soft tokens for an embedding, and any shifts of the backbone's layers."""
        assert self.deper.adapter is not None
        return self.deper.adapter(z_s), None if self.steering is None else self.steering(z_s, key)


class DeperMethod(Method):
    """The paper's method: an encoder embeds a person, and an adapter makes that a soft prompt."""

    stages = (EncoderStage, AdapterStage)
    limits = ("data.max_tokens", "model.max_words", "model.max_boxes")

    def build(self, weights: Weights | None) -> DeperModel:
        config, rngs = self.config, nnx.Rngs(self.config.seed)
        if weights is None:
            patch_width = self.inputs.patch_width
            word = self.backbone.word_embedding(config.prompt.word)
        else:
            patch_width = len(weights["deper.inputs.image.kernel"])
            word = weights["deper.adapter.word"]
        sizes = {f.name: getattr(config.model, f.name) for f in dataclasses.fields(DeperConfig)}
        deper = Deper(
            DeperConfig(**sizes),
            patch_width=patch_width,
            word=word,
            subjects=len(self.subjects),
            rngs=rngs,
            habits=self.inputs.habit_encoder(),
        )
        return self._around(deper, rngs)

    def _around(self, deper: Any, rngs: nnx.Rngs) -> DeperModel:
        config, decoder, lora, steering = self.config, self.backbone.decoder, None, None
        if config.method == "lora":
            settings = {name: getattr(config.lora, name) for name in ("rank", "alpha", "dropout")}
            lora = LoRA(decoder, **settings, rngs=rngs)
        if config.steering.enabled:
            steering = Steering(config.model.width, decoder.config, config.steering.dropout, rngs)
        return DeperModel(deper, lora, steering)

    @property
    def _speaker(self) -> DeperModel:
        """The model if it has been built, and otherwise just the parts that describing needs."""
        return self.model if "model" in vars(self) else self._without_encoder

    @functools.cached_property
    def _without_encoder(self) -> DeperModel:
        def build(weights: Weights) -> DeperModel:
            word, rngs = weights["deper.adapter.word"], nnx.Rngs(0)
            return self._around(
                nnx.Dict(adapter=Adapter(self.config.model.width, word, rngs)), rngs
            )

        return self._filled(build)

    def read(self, trials: Sequence[Trial]) -> Encoding:
        """Encodes each trial by itself with DEPER, and returns the results as NumPy arrays."""
        return self.inputs.read(self.model.deper, trials)

    def embed(self, trials: Sequence[Trial], seen: bool) -> Embedding:
        return np.mean(self.read(trials).z_s, axis=0)

    def refine(self, trials: Sequence[Trial]) -> Embedding:
        """Tunes a person's embedding on their own descriptions.

        The last trial decides when to stop, so the starting embedding is made without it.
        """
        start = self.embed(trials[:-1] or trials, seen=False)
        return tune(start, trials, self.inputs, self.generator.backbone.decoder, self.model)

    def wording(self, trials: Sequence[Trial]) -> Wording | None:
        texts = [trial.description for trial in trials]
        return Wording.of(texts) if texts and self.config.describing.wording else None

    def requests(
        self, picture: Picture | ImageTokens, personas: Sequence[Persona]
    ) -> list[Request]:
        prompt = self.inputs.soft_prompt(picture)
        adapted = jax.device_get([self._speaker.adapt(persona.embedding) for persona in personas])
        return [Request(prompt, *each) for each in adapted]

    @property
    def generator(self) -> TextGenerator:
        if (lora := self._speaker.lora) is None:
            return super().generator
        updated = dataclasses.replace(self.backbone, decoder=lora(self.backbone.decoder))
        return dataclasses.replace(super().generator, backbone=updated)
