"""The baseline with one learned token per subject, and no encoder."""

from collections.abc import Sequence

import numpy as np

from deper_jax.data.images import Picture
from deper_jax.data.study.trial import Trial
from deper_jax.deper.methods.base import Method
from deper_jax.deper.refinement import Embedding, tune
from deper_jax.deper.stages.tokens import SubjectTokens, TokenStage
from deper_jax.models.vlm.generation import Request
from deper_jax.storage.persona import Persona
from deper_jax.storage.weights import Weights


class PromptTuning(Method):
    """The baseline that learns each subject's soft prompt directly from their descriptions."""

    stages = (TokenStage,)

    def build(self, weights: Weights | None) -> SubjectTokens:
        if weights is None:
            word = self.backbone.word_embedding(self.config.prompt.word)
        else:
            word = weights["shared"][0]
        return SubjectTokens(word, len(self.subjects), self.config.model.subject_tokens)

    def embed(self, trials: Sequence[Trial], seen: bool) -> Embedding:
        """Returns a seen subject's learned token, or makes one for a new person.

        A new person's token is tuned on their trials, from the mean of the learned ones.
        """
        tokens = np.asarray(self.model(np.arange(len(self.subjects))))
        if seen:
            return tokens[self.subjects.index(trials[0].subject)]
        return tune(tokens.mean(axis=0), trials, self.inputs, self.backbone.decoder)

    def requests(self, picture: Picture, personas: Sequence[Persona]) -> list[Request]:
        prompt = self.inputs.soft_prompt(picture)
        return [Request(prompt, persona.embedding) for persona in personas]
