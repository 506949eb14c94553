"""A run's model, put together from its frozen models, its method and its weights."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np

from deper_jax.data.study.trial import Trial
from deper_jax.deper.frozen import FrozenModels
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.methods import METHODS, Method
from deper_jax.errors import DeperError
from deper_jax.storage.persona import Persona
from deper_jax.storage.run import Run, SavedModel


@dataclasses.dataclass(frozen=True)
class TrainedModel:
    """A run's trained method, which makes personas from trials.

    `average` is the mean of the seen subjects' personas.
    """

    run: Run
    method: Method
    average: Persona

    @classmethod
    def of(
        cls, run: Run, saved: SavedModel | None = None, frozen: FrozenModels | None = None
    ) -> Self:
        """Builds the model from `saved`, or else from the run's latest weights.

        Unless `frozen` is given, it keeps no features of its pictures on disk.
        """
        if run.fields["experiment"] == "scanpath":
            raise DeperError(
                f"{run.folder} predicts scanpaths, and describes nothing. Use it with "
                "`deper look`, or with deper_jax.Looker."
            )
        model_id, weights, average = saved or run.model()
        if average is None:
            raise DeperError(
                f"{run.folder} is a gazing-pattern run, which has no personas. Describe images "
                "with `deper describe` alone, or with deper_jax.Captioner."
            )
        inputs = TrialInputs(run.config, frozen or FrozenModels.load(run.config, run))
        method = METHODS[run.config.method](inputs, run.recorded("subjects"), weights)
        name = run.name
        return cls(run, method, Persona(embedding=average, model_id=model_id, model_name=name))

    def persona(self, trials: Sequence[Trial], *, seen: bool, refine: bool = False) -> Persona:
        """Makes a persona from all of `trials`. `seen` says that the model was trained on them."""
        embedding = self.method.refine(trials) if refine else self.method.embed(trials, seen)
        if not np.isfinite(embedding).all():
            raise DeperError(f"The trials of {trials[0].subject} gave NaN, so no persona is made.")
        return self.persona_with(embedding, trials)

    def persona_with(self, embedding: np.ndarray, trials: Sequence[Trial]) -> Persona:
        """Makes a persona from an embedding, with what the method keeps of `trials`."""
        kept = {"examples": self.method.examples(trials), "wording": self.method.wording(trials)}
        return dataclasses.replace(self.average, embedding=embedding, **kept)  # type: ignore[arg-type]
