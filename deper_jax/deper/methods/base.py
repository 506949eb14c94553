"""The interface that DEPER and its baselines implement."""

import abc
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from flax import nnx

from deper_jax.data.images import Picture
from deper_jax.data.study.trial import Trial
from deper_jax.data.text.wording import Wording
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.refinement import Embedding
from deper_jax.errors import DeperError
from deper_jax.models.vlm.generation import Request, TextGenerator
from deper_jax.storage.persona import Persona
from deper_jax.storage.weights import Weights, with_weights


class Method(abc.ABC):
    """A way to personalize the backbone: DEPER or one of its baselines.

    Its model has the given `weights`, or else those that training starts from.

    Attributes:
        stages: The kinds of stage that train `model`, in order.
        limits: The config fields at which it cuts a trial.
        personal: Whether personas differ at all.
        subjects: The seen subjects, in the order of their labels.
    """

    stages: tuple[Any, ...] = ()
    limits: tuple[str, ...] = ("data.max_tokens",)
    personal = True

    def __init__(
        self, inputs: TrialInputs, subjects: Sequence[str], weights: Weights | None = None
    ) -> None:
        self.inputs, self.config, self.subjects = inputs, inputs.config, subjects
        self.backbone = inputs.frozen.backbone
        self._weights = weights
        if weights is None:
            self.model = self.build(None)

    @functools.cached_property
    def model(self) -> Any:
        """Saved weights get their model when it is needed, since building takes over a second."""
        return self._filled(self.build)

    def _filled(self, build: Callable[[Any], nnx.Module]) -> Any:
        return with_weights(nnx.eval_shape(lambda: build(self._weights)), self._weights or {})

    @abc.abstractmethod
    def requests(self, picture: Picture, personas: Sequence[Persona]) -> list[Request]:
        """Builds a request for each persona, to describe the picture in that person's manner."""

    def build(self, weights: Weights | None) -> nnx.Module:
        """A new model, which has room for `weights` where they are given."""
        return nnx.Module()

    def embed(self, trials: Sequence[Trial], seen: bool) -> Embedding:
        """One person's embedding. `seen` says that the model was trained on these very trials."""
        return np.zeros((0, self.backbone.decoder.config.width), np.float32)

    def refine(self, trials: Sequence[Trial]) -> Embedding:
        """One person's embedding, after a few gradient steps on their own descriptions."""
        raise DeperError(f"Refining is for method=deper or lora, not {self.config.method}.")

    def examples(self, trials: Sequence[Trial]) -> tuple[Trial, ...]:
        """Returns those of a person's trials that go into the prompt."""
        return ()

    def wording(self, trials: Sequence[Trial]) -> Wording | None:
        """Returns what a persona keeps of a person's words, if anything."""
        return None

    @property
    def generator(self) -> TextGenerator:
        settings = self.config.evaluation
        return TextGenerator(self.backbone, settings.batch, settings.end_loops)
