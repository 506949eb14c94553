"""Turns trials into the arrays that the models read."""

import collections
import dataclasses
import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from deper_jax.data.files import digest
from deper_jax.data.images import Picture
from deper_jax.data.study.attention import trajectory, with_noise
from deper_jax.data.study.trial import Trial
from deper_jax.deper.frozen import FrozenModels
from deper_jax.models.deper.inputs import Trials
from deper_jax.models.vlm.backbone import Prompt
from deper_jax.models.vlm.chat import Part, Soft

log = logging.getLogger(__name__)

SUBJECT = "{subject}"


@dataclasses.dataclass(frozen=True)
class TrialInputs:
    """Builds the backbone's prompts and replies, and DEPER's batches, from trials."""

    config: Any
    frozen: FrozenModels

    def prompt(self, system: str, *user: Sequence[Part]) -> Prompt:
        """Builds a prompt from a system message, if there is one, and the user's turns."""
        turns = [("system", [system])] if system else []
        return self.frozen.backbone.prompt([*turns, *(("user", parts) for parts in user)])

    def soft_prompt(self, picture: Picture) -> Prompt:
        """Builds the prompt that asks about a picture, with room for the subject tokens."""
        before, after = self.config.prompt.user.split(SUBJECT)
        soft = Soft(self.config.model.subject_tokens)
        user = [self.frozen.image_tokens(picture), before, soft, after]
        return self.prompt(self.config.prompt.system, user)

    def reply(self, trial: Trial) -> list[int]:
        """Returns the token ids of the trial's description, up to `data.max_tokens`.

        A description that is cut loses its end token, and so does not teach stopping early.
        """
        return self.frozen.backbone.chat.encode_reply(trial.description)[
            : self.config.data.max_tokens
        ]

    def trajectory(self, trial: Trial) -> Float[np.ndarray, "boxes 5"]:
        """All of the trial's boxes, with any noise that the config asks for."""
        data = self.config.data
        if data.drop or data.offset:
            seed = int(digest(self.config.seed, trial.subject, trial.name), 16)
            trial = with_noise(trial, data.drop, data.offset, np.random.default_rng(seed))
        return trajectory(trial, data.window)

    def for_encoder(self, trials: Sequence[Trial]) -> Trials:
        """Pads the trials' patches, words and boxes into one batch for DEPER's encoder."""
        model, chat = self.config.model, self.frozen.backbone.chat
        words = np.full((len(trials), model.max_words), -1, np.int32)
        boxes = np.zeros((len(trials), model.max_boxes, 5), np.float32)
        box_mask = np.zeros((len(trials), model.max_boxes), bool)
        for row, trial in enumerate(trials):
            ids = chat.encode(trial.description)[: model.max_words]
            path = self.trajectory(trial)[: model.max_boxes]
            words[row, : len(ids)] = ids
            boxes[row, : len(path)] = path
            box_mask[row, : len(path)] = True
        return Trials(
            patches=np.stack([self.frozen.patches(trial.image) for trial in trials]),
            words=words.clip(0),
            word_mask=words >= 0,
            boxes=boxes[..., :4],
            durations=np.nan_to_num(boxes[..., 4], nan=-1),
            box_mask=box_mask,
        )

    def count_cuts(self, trials: Sequence[Trial], limits: Sequence[str]) -> dict[str, int]:
        """Counts and logs the trials that go past each of the config fields in `limits`."""
        chat = self.frozen.backbone.chat
        lengths = {
            "data.max_tokens": lambda trial: len(chat.encode_reply(trial.description)),
            "model.max_words": lambda trial: len(chat.encode(trial.description)),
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
