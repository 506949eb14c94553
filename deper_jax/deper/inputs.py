"""Turns trials into the arrays that the models read."""

import collections
import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from deper_jax.data.images import Picture
from deper_jax.data.study.trial import Trial
from deper_jax.data.text.masking import masked
from deper_jax.deper.encoder_inputs import EncoderInputs
from deper_jax.deper.frozen import FrozenModels
from deper_jax.models.vlm.backbone import Prompt
from deper_jax.models.vlm.chat import Part, Soft
from deper_jax.models.vlm.decoder import Embedding
from deper_jax.models.vlm.vision import ImageTokens

log = logging.getLogger(__name__)

SUBJECT = "{subject}"
_NO_PICTURE = np.zeros((1, 1, 1), np.float32)


@dataclasses.dataclass(frozen=True)
class TrialInputs(EncoderInputs):
    """Builds the backbone's prompts and replies, and DEPER's batches, from trials."""

    config: Any
    frozen: FrozenModels

    def prompt(self, system: str, *user: Sequence[Part]) -> Prompt:
        """Builds a prompt from a system message, if there is one, and the user's turns."""
        turns = [("system", [system])] if system else []
        return self.frozen.backbone.prompt([*turns, *(("user", parts) for parts in user)])

    def soft_prompt(self, picture: Picture | ImageTokens) -> Prompt:
        """Builds the prompt that asks about a picture, with room for the subject tokens."""
        before, after = self.config.prompt.user.split(SUBJECT)
        soft = Soft(self.config.model.subject_tokens)
        image = picture if isinstance(picture, ImageTokens) else self.frozen.image_tokens(picture)
        return self.prompt(self.config.prompt.system, [image, before, soft, after])

    def reply(self, trial: Trial) -> list[int]:
        """Returns the token ids of the trial's description, up to `data.max_tokens`.

        A description that is cut loses its end token, and so does not teach stopping early.
        """
        return self.frozen.backbone.chat.encode_reply(trial.description)[
            : self.config.data.max_tokens
        ]

    @property
    def vocabulary(self) -> Embedding:
        return self.frozen.backbone.decoder.embedding

    def words(self, trial: Trial) -> list[int]:
        return self.frozen.backbone.chat.encode(self.as_read(trial).description)

    def as_read(self, trial: Trial) -> Trial:
        if self.config.data.manner_only:
            return Trial(image=trial.image, description=masked(trial.description))
        return super().as_read(trial)

    def patches(self, picture: Picture) -> Float[np.ndarray, "rows columns width"]:
        return _NO_PICTURE if self.config.data.manner_only else self.frozen.patches(picture)

    @property
    def patch_width(self) -> int:
        return 1 if self.config.data.manner_only else self.frozen.encoder.model.width

    def count_cuts(self, trials: Sequence[Trial], limits: Sequence[str]) -> dict[str, int]:
        """Counts and logs the trials that go past each of the config fields in `limits`."""
        chat = self.frozen.backbone.chat
        lengths = {
            "data.max_tokens": lambda trial: len(chat.encode_reply(trial.description)),
            "model.max_words": lambda trial: len(self.words(trial)),
            "model.max_boxes": lambda trial: len(self.trajectory(trial)),
        }
        cuts = collections.Counter[str]()
        for field in limits:
            section, name = field.split(".")
            limit = getattr(getattr(self.config, section), name)
            cuts[field] = sum(lengths[field](trial) > limit for trial in trials)
            if cuts[field]:
                log.warning(
                    "%d of %d trials are cut at %s=%d.", cuts[field], len(trials), field, limit
                )
        return dict(cuts)
