"""The prompt-tuning baseline's objective: a free token for each subject, trained on L_des."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Float, Int

from deper_jax.data.study.trial import Trial
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.stages.base import AFTER_TRAINING, Rows, TrialStage
from deper_jax.deper.stages.targets import TargetReader, Targets, description_loss
from deper_jax.models.vlm.decoder import Decoder
from deper_jax.training.stage import Outcome


class SubjectTokens(nnx.Module):
    """The learned soft tokens of every subject.

    Each subject's tokens are a shared part plus their own, so that all learn what is common.
    """

    def __init__(self, word: Float[np.ndarray, " width"], subjects: int, tokens: int) -> None:
        self.shared = nnx.Param(jnp.tile(word, (tokens, 1)))
        self.own = nnx.Param(jnp.zeros((subjects, tokens, len(word))))

    def __call__(self, subjects: Int[Any, "*batch"]) -> Float[Array, "*batch tokens width"]:
        return self.shared[...] + self.own[...][subjects]


class TokenBatch(NamedTuple):
    """The descriptions to predict, with each one's subject label, which is -1 for padding."""

    targets: Targets
    subjects: Int[Any, "images trials"]


class TokenStage(TrialStage):
    """Trains the subjects' tokens to make the backbone predict their descriptions."""

    name = "tokens"
    unaffected_by = ("steering.*", "stages.encoder.*", "stages.adapter.*", *AFTER_TRAINING)

    def __init__(
        self, inputs: TrialInputs, trials: Sequence[Trial], subjects: Sequence[str]
    ) -> None:
        super().__init__(inputs, trials, subjects)
        self.rates = dict.fromkeys(("shared", "own"), self.settings.rate)
        self.frozen = inputs.frozen.backbone.decoder
        self._targets = TargetReader(inputs, self.count_images(), self.frozen)

    def gather(self, rows: Rows, index: int) -> TokenBatch:
        targets = self._targets(self.grouped(rows), rows.shape[1], self.filler(rows))
        return TokenBatch(targets, self.labels[rows])

    def loss(
        self,
        model: SubjectTokens,
        carry: None,
        frozen: Decoder,
        batch: TokenBatch,
        key: Array | None,
    ) -> Outcome:
        loss = description_loss(frozen, batch.targets, model(batch.subjects))
        return Outcome(loss, {}, (batch.subjects >= 0).sum(), None)
