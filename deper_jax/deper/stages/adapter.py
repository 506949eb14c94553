"""Stage 2 trains the adapter, so that the backbone describes as the embedded subject does.

The embedding comes from the subject's other trials. The loss is L_des + L_cls + λ·L_con.
"""

import collections
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from deper_jax.data.study.trial import Trial
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.stages.base import AFTER_TRAINING, Rows, TrialStage
from deper_jax.deper.stages.subject_losses import subject_losses
from deper_jax.deper.stages.targets import TargetReader, Targets, description_loss
from deper_jax.errors import DeperError
from deper_jax.models.deper.contrastive import MemoryBank
from deper_jax.models.deper.inputs import Trials
from deper_jax.models.vlm.decoder import Decoder
from deper_jax.training.sampler import PADDING
from deper_jax.training.stage import Outcome

log = logging.getLogger(__name__)


class AdapterBatch(NamedTuple):
    """The descriptions to predict, with the trials that their subjects are embedded from.

    `others` are what DEPER reads: for each target, its subject's trials of other images.
    """

    targets: Targets
    others: Trials
    subjects: Int[Any, "images trials"]


class AdapterStage(TrialStage):
    """Trains the adapter, the extractor and the classifier, with any LoRA and steering."""

    name = "adapter"
    monitor = "loss_des"
    unaffected_by = ("stages.tokens.*", *AFTER_TRAINING)

    def __init__(
        self, inputs: TrialInputs, trials: Sequence[Trial], subjects: Sequence[str]
    ) -> None:
        self._rows_of = collections.defaultdict(list)
        for row, trial in enumerate(trials):
            if trial.split == "train":
                self._rows_of[trial.subject].append(row)
        super().__init__(inputs, trials, subjects)
        config, settings = self.config, self.settings
        self.rates = {
            "deper.adapter.linear": settings.rate,
            "deper.extractor": settings.extractor_rate,
            "deper.classifier": settings.extractor_rate,
            "lora": config.lora.rate,
        }
        if config.steering.enabled:
            self.rates["steering.linear"] = config.steering.rate
            self.rates["steering.shared"] = config.steering.shared_rate
        self.frozen = inputs.frozen.backbone.decoder
        self.carry = MemoryBank.empty(config.loss.bank, len(subjects), config.model.width)
        fixed = None if config.method == "lora" else self.frozen
        self._targets = TargetReader(inputs, self.count_images(), fixed)

    def training_rows(self) -> list[int]:
        """Returns the training rows of the subjects who have at least two."""
        alone = [subject for subject, rows in self._rows_of.items() if len(rows) == 1]
        if len(alone) == len(self._rows_of):
            raise DeperError(
                "DEPER learns from pairs of one subject's training trials, and no subject has two. "
                "Add trials, or mark more of them as train."
            )
        if alone:
            log.warning(
                "The adapter stage leaves out %d subject(s) with only one training trial, such as "
                "%s. They still get personas.",
                len(alone),
                alone[0],
            )
        return sorted(row for rows in self._rows_of.values() if len(rows) > 1 for row in rows)

    def draw(self, rows: Rows, random: np.random.Generator) -> Int[np.ndarray, "images trials _"]:
        """Returns each target's row, then those drawn for its encoder trials, which may repeat."""
        count = self.settings.encoder_trials
        others = [self._other(row, random) for row in rows.flat for _ in range(count)]
        return np.dstack([rows, np.reshape(others, (*rows.shape, count))])

    def gather(self, rows: np.ndarray, index: int) -> AdapterBatch:
        rows, others = rows[..., 0], rows[..., 1:]
        return AdapterBatch(
            self._targets(self.grouped(rows), rows.shape[1], self.filler(rows)),
            jax.tree.map(
                lambda x: x.reshape(*others.shape, *x.shape[1:]),
                self.inputs.for_encoder(self.filled(others)),
            ),
            self.labels[rows],
        )

    def loss(
        self, model: Any, carry: MemoryBank, frozen: Decoder, batch: AdapterBatch, key: Array | None
    ) -> Outcome:
        deper_key, lora_key = (None, None) if key is None else jax.random.split(key)
        others = jax.tree.map(lambda x: jax.lax.collapse(x, 0, 3), batch.others)
        encoding = model.deper(others, frozen.embedding.embedding[...], deper_key)
        z_s = encoding.z_s.reshape(*batch.others.words.shape[:3], *encoding.z_s.shape[1:])
        subjects = batch.subjects.ravel().repeat(z_s.shape[2])
        loss, terms, bank = subject_losses(encoding, subjects, carry, self.config)
        if key is None:  # Even in validation DEPER reads training trials, so these would flatter.
            loss, terms = jnp.zeros(()), {}
        terms["loss_des"] = description_loss(
            frozen if model.lora is None else model.lora(frozen, lora_key),
            batch.targets,
            *model.adapt(z_s.mean(2), None if key is None else jax.random.fold_in(key, 2)),
        )
        return Outcome(loss + terms["loss_des"], terms, (batch.subjects >= 0).sum(), bank)

    def _other(self, row: int, random: np.random.Generator) -> int:
        if row == PADDING:
            return PADDING
        rows = self._rows_of[self.trials[row].subject]
        while (other := rows[random.integers(len(rows))]) == row:
            pass
        return other
