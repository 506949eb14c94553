"""Proposes texts in a manner that follows its user's edits."""

import dataclasses
import os

from deper_jax.data.images import ImageError, Picture
from deper_jax.data.site.authorship import KeptEdits
from deper_jax.data.site.page import plain_line
from deper_jax.deper.personalizer import Personalizer
from deper_jax.storage.persona import Persona

# A persona file does not say how many examples it came from, so it counts as this many.
PERSONA_WEIGHT = 3


class EditLearner:
    """Its persona is the mean of the given one and of those of the edits."""

    def __init__(
        self,
        persona: str | os.PathLike[str] | None,
        model: str | os.PathLike[str] | None,
        edits: KeptEdits,
        max_chars: int | None,
    ) -> None:
        self._given = self._persona = None if persona is None else Persona.load(persona)
        self._model = Personalizer.load(model, personas=[self._given] if self._given else [])
        self._edits, self._max_chars = edits, max_chars
        self._model.describe_each([], [self._given])  # It refuses another model's persona.

    def learn(self) -> int:
        """Makes the persona again and saves it beside the edits. Returns how many there are."""
        if not (trials := self._edits.trials()):
            self._persona = self._given
            self._edits.persona_file.unlink(missing_ok=True)
            return 0
        persona = self._model.enroll(trials)
        if self._given is not None and self._given.model_id == persona.model_id:
            share = len(trials) / (len(trials) + PERSONA_WEIGHT)
            embedding = share * persona.embedding + (1 - share) * self._given.embedding
            wording, earlier = persona.wording, self._given.wording
            if wording and earlier:
                wording += earlier
            persona = dataclasses.replace(persona, embedding=embedding, wording=wording)
        self._persona = persona
        if not persona.examples:
            persona.save(self._edits.persona_file)
        return len(trials)

    def propose(self, picture: Picture) -> str:
        (text,) = self._model.describe(picture, self._persona, max_chars=self._max_chars)
        if not plain_line(text):
            raise ImageError("The picture", "the model gave no words for it")
        return plain_line(text)
