"""The baselines that train nothing."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np

from deper_jax.data.images import Picture
from deper_jax.data.study.trial import Trial
from deper_jax.deper.methods.base import Method
from deper_jax.models.buckets import bucket
from deper_jax.models.vlm.backbone import IMAGE, Lead, Prompt
from deper_jax.models.vlm.chat import Part, Turn
from deper_jax.models.vlm.generation import Request
from deper_jax.models.vlm.vision import ImageTokens
from deper_jax.storage.persona import Persona


class ZeroShot(Method):
    """The baseline that gives the backbone the same plain request for everyone."""

    personal = False

    def requests(self, picture: Picture, personas: Sequence[Persona]) -> list[Request]:
        prompt = self._plain(self.inputs.frozen.image_tokens(picture))
        return [Request(prompt, persona.embedding) for persona in personas]

    def _plain(self, image: ImageTokens) -> Prompt:
        return self.inputs.prompt(self.config.prompt.system, [image, self.config.prompt.zero_shot])


class FewShot(ZeroShot):
    """The baseline that puts a person's trials into the prompt as examples.

    In the paper's prompt they are one turn, with their boxes in thousandths of the image. With
    `prompt.few_shot_turns`, each is a question and its answer, which a small backbone can follow.
    """

    personal = True
    limits = ("data.max_tokens", "model.max_boxes")

    def examples(self, trials: Sequence[Trial]) -> tuple[Trial, ...]:
        return tuple(trials[: self.config.data.k_support])

    def requests(self, picture: Picture, personas: Sequence[Persona]) -> list[Request]:
        image = self.inputs.frozen.image_tokens(picture)
        return [Request(self._prompt(image, p.examples), p.embedding) for p in personas]

    def _prompt(self, image: ImageTokens, examples: tuple[Trial, ...]) -> Prompt:
        if not examples:
            return self._plain(image)
        prompt = self.backbone.prompt(self._turns(image, examples))
        if examples not in self._leads and self._leads_have_room(prompt):
            picture_begins = np.flatnonzero(prompt.ids == IMAGE)[-len(image.features)]
            # The marks that open a picture depend on its shape, so the lead ends before them.
            opening = self.backbone.vision.layout(image, self.backbone.chat.encode_markup)[0]
            length = picture_begins - opening.index(self.backbone.chat.image_id)
            self._leads[examples] = Lead(int(length))
        return dataclasses.replace(prompt, lead=self._leads.get(examples))

    @functools.cached_property
    def _leads(self) -> dict[tuple[Trial, ...], Lead]:
        """A person's examples begin all of their prompts, and so are read once."""
        return {}

    def _leads_have_room(self, prompt: Prompt) -> bool:
        decoder = self.backbone.decoder.config
        tokens = len(prompt.ids) + sum(bucket(lead.length) for lead in [*self._leads.values()])
        numbers = tokens * 2 * decoder.layers * decoder.kv_heads * decoder.head_width
        return numbers * self.backbone.dtype.itemsize <= self.config.cache.prefix_gb * 1e9

    def _turns(self, image: ImageTokens, examples: Sequence[Trial]) -> list[Turn]:
        prompts, read = self.config.prompt, self.inputs.frozen.image_tokens
        turns: list[Turn] = []
        if prompts.few_shot_turns:
            for trial in examples:
                turns.append(("user", [read(trial.image), prompts.zero_shot]))
                turns.append(("assistant", [self._caption(trial)]))
            return [*turns, ("user", [image, prompts.zero_shot])]
        support: list[Part] = ["SUPPORT EXAMPLES\n"]
        for trial in examples:
            support += [read(trial.image), self._text(trial)]
        turns = [("system", [prompts.few_shot_system])] if prompts.few_shot_system else []
        return [*turns, ("user", support), ("user", ["TEST IMAGE\n", image, prompts.few_shot])]

    def _caption(self, trial: Trial) -> str:
        return self.backbone.chat.decode(self.inputs.reply(trial))

    def _text(self, trial: Trial) -> str:
        text = f"Caption: {self._caption(trial)}\n"
        if self.config.model.attention and trial.has_attention:
            boxes = self.inputs.trajectory(trial)[: self.config.model.max_boxes, :4]
            text += f"Trajectory: {(1000 * boxes).round().astype(int).tolist()}\n"
        return text
