"""The baselines that train nothing."""

from collections.abc import Sequence

from deper_jax.data.images import Picture
from deper_jax.data.study.trial import Trial
from deper_jax.deper.methods.base import Method
from deper_jax.models.vlm.backbone import Prompt
from deper_jax.models.vlm.chat import Part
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

    Their boxes are written in thousandths of the image.
    """

    personal = True
    limits = ("data.max_tokens", "model.max_boxes")

    def examples(self, trials: Sequence[Trial]) -> tuple[Trial, ...]:
        return tuple(trials[: self.config.data.k_support])

    def requests(self, picture: Picture, personas: Sequence[Persona]) -> list[Request]:
        image = self.inputs.frozen.image_tokens(picture)
        return [Request(self._prompt(image, p.examples), p.embedding) for p in personas]

    def _prompt(self, image: ImageTokens, examples: Sequence[Trial]) -> Prompt:
        if not examples:
            return self._plain(image)
        support: list[Part] = ["SUPPORT EXAMPLES\n"]
        for trial in examples:
            support += [self.inputs.frozen.image_tokens(trial.image), self._text(trial)]
        test: list[Part] = ["TEST IMAGE\n", image, self.config.prompt.few_shot]
        return self.inputs.prompt(self.config.prompt.few_shot_system, support, test)

    def _text(self, trial: Trial) -> str:
        text = f"Caption: {self.backbone.chat.decode(self.inputs.reply(trial))}\n"
        if self.config.model.attention and trial.has_attention:
            boxes = self.inputs.trajectory(trial)[: self.config.model.max_boxes, :4]
            text += f"Trajectory: {(1000 * boxes).round().astype(int).tolist()}\n"
        return text
