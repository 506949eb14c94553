"""A trained run at work: it enrols people, and describes images in their manner."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

import numpy as np
from PIL import Image

from deper_jax.errors import DeperError
from deper_jax.runs.persona import Persona
from deper_jax.runs.run import Run
from deper_jax.study.images import ImageError
from deper_jax.study.splits import enrolment_trials
from deper_jax.study.trial import Trial
from deper_jax.tasks.frozen import Picture
from deper_jax.workflows.describe import Description, describe_each
from deper_jax.workflows.trained import TrainedModel

log = logging.getLogger(__name__)


class Personalizer:
    """Made by `Personalizer.load`."""

    def __init__(self, model: TrainedModel) -> None:
        self._model = model

    @classmethod
    def load(cls, run: str | os.PathLike[str]) -> Self:
        """Opens the folder that `train` wrote. The study is not needed."""
        return cls(TrainedModel.of(Run.open(run)))

    def enroll(self, trials: Iterable[Trial], *, refine: bool = False) -> Persona:
        """The persona of the one person who made `trials`.

        It comes from up to `k_seen` training or unsplit trials, or else from the first `k_support`
        support trials. Trials of the run's own study keep the split that they had in the run.
        `refine` adds a few gradient steps on them.
        """
        given, method = list(trials), self._model.method
        _check(given)
        known = self._model.run.split().apply(given)
        data = method.config.data
        chosen = enrolment_trials(known or given, data.k_seen, data.k_support)
        if not chosen:
            log.warning("Only val and test trials are given, so the persona must not be scored.")
            chosen = given[: data.k_seen]
        log.info("Enrolling from %d of %d trials.", len(chosen), len(given))
        method.inputs.count_cuts(chosen, method.limits)
        seen = known is not None and chosen[0].split == "train"
        return self._model.persona(chosen, seen=seen, refine=refine)

    def describe(
        self,
        images: Iterable[Picture] | Picture,
        persona: Persona | None = None,
        *,
        max_tokens: int | None = None,
        temperature: float = 0.0,
        seed: int = 0,
    ) -> list[Description]:
        """A description for each file or PIL image, in the average manner if no persona is given.

        Each is a `str` whose `truncated` tells whether it ran into `max_tokens`, which by default
        is the run's. Decoding is greedy at temperature 0.
        """
        pictures = [images] if isinstance(images, str | os.PathLike | Image.Image) else images
        descriptions = []
        for result in self._describe_each(pictures, persona, max_tokens, temperature, seed):
            if isinstance(result, ImageError):
                raise result
            descriptions.append(result)
        return descriptions

    def _describe_each(
        self,
        pictures: Iterable[Picture],
        persona: Persona | None,
        max_tokens: int | None,
        temperature: float,
        seed: int,
    ) -> Iterator[Description | ImageError]:
        method, own = self._model.method, self._model.average
        voice = persona or own
        if voice.model_id != own.model_id:
            raise DeperError(
                f"The persona was made by the model {voice.model_name} ({voice.model_id}), and "
                f"this is {own.model_name} ({own.model_id}). Enrol the person again with it."
            )
        if voice.embedding.shape != own.embedding.shape:
            raise DeperError("The persona is damaged: its embedding has the wrong shape.")
        return describe_each(
            pictures,
            lambda picture: method.requests(picture, [voice])[0],
            method.speaker,
            method.config.evaluation.max_tokens if max_tokens is None else max_tokens,
            temperature,
            seed,
        )


def _check(trials: Sequence[Trial]) -> None:
    """Trials that were made by hand have not been through a study's checks."""
    if not trials:
        raise DeperError("A persona needs at least one trial.")
    if len(subjects := sorted({trial.subject for trial in trials})) > 1:
        raise DeperError(
            f"A persona is one person's, but the trials are of {subjects[0]!r} and {subjects[1]!r}."
        )
    for trial in trials:
        if not trial.description.strip():
            raise DeperError(f"The description of {trial.image} is blank.")
        for name, columns, positions in (("fixations", 4, 2), ("boxes", 5, 4)):
            rows = np.asarray(getattr(trial, name), float)
            if len(rows) and (rows.ndim != 2 or rows.shape[1] != columns):
                raise DeperError(f"The {name} on {trial.image} must be rows of {columns} numbers.")
            if len(rows) and not (np.abs(rows[:, :positions] - 0.5) <= 0.5).all():
                raise DeperError(
                    f"The {name} on {trial.image} must be fractions of the image, from 0 to 1."
                )
