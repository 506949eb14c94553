"""What the objectives on a study have in common: their plans, labels and validation."""

import abc
import itertools
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from deper_jax.data.study.trial import Trial
from deper_jax.deper.inputs import TrialInputs
from deper_jax.storage import hosts
from deper_jax.training.sampler import PADDING, BatchSampler, padded

Rows = Int[np.ndarray, "images trials"]


class TrialStage(abc.ABC):
    """Trains on the `train` trials of `subjects`, and validates on their `val` trials.

    Attributes:
        name: The stage, which is also its section of `config.stages`.
        labels: Each trial's place in `subjects`, or -1. PADDING indexes a last -1.
    """

    name: str
    multiple = 1

    def __init__(
        self, inputs: TrialInputs, trials: Sequence[Trial], subjects: Sequence[str]
    ) -> None:
        self.inputs, self.trials, self.config = inputs, trials, inputs.config
        self.settings = getattr(self.config.stages, self.name)
        label = {subject: index for index, subject in enumerate(subjects)}
        self.labels = np.array([*(label.get(t.subject, -1) for t in trials), -1], np.int32)
        self._seed = self.config.seed, zlib.crc32(self.name.encode())
        self._training = self._plan(self.training_rows())
        self._validation = self._plan(rows) if (rows := self.rows_in("val")) else None
        self.batches_per_epoch = self._training.batches_per_epoch

    @abc.abstractmethod
    def gather(self, rows: np.ndarray, trials: Sequence[Trial], filler: Trial) -> Any:
        """The batch for some images of what `draw` gave. `filler` stands in for padding."""

    def draw(self, rows: Rows, random: np.random.Generator) -> np.ndarray:
        """All that is random in a batch. Every host draws the whole, and gathers its own part."""
        return rows

    def training_rows(self) -> list[int]:
        return self.rows_in("train")

    def rows_in(self, split: str) -> list[int]:
        return [i for i, t in enumerate(self.trials) if t.split == split and self.labels[i] >= 0]

    def count_images(self) -> int:
        return len({self.trials[row].name for row in self.rows_in("train") + self.rows_in("val")})

    def batch(self, index: int, rows: Sequence[Trial]) -> Any:
        random = np.random.default_rng([*self._seed, index, 1])
        return self._gathered(self._training[index], rows, random)

    def validation(self) -> Iterator[Any]:
        random = np.random.default_rng([*self._seed, 0, 2])
        batches = self._validation.each_once() if self._validation else iter(())
        for rows in itertools.islice(batches, self.settings.validation_batches):
            yield self._gathered(rows, self.trials, random)

    def _gathered(self, rows: Rows, trials: Sequence[Trial], random: np.random.Generator) -> Any:
        drawn, filler = padded(self.draw(rows, random), self.multiple), trials[rows[0, 0]]
        return hosts.part(drawn, lambda mine: self.gather(mine, trials, filler))

    def _plan(self, rows: Sequence[int]) -> BatchSampler:
        images, settings = [self.trials[row].name for row in rows], self.settings
        return BatchSampler(
            rows, images, batch=settings.batch, per_image=settings.per_image, seed=self._seed
        )


def grouped(rows: Rows, trials: Sequence[Trial]) -> list[list[Trial]]:
    """Each image's trials."""
    return [[trials[row] for row in group if row != PADDING] for group in rows]


def filled(rows: Rows, trials: Sequence[Trial], filler: Trial) -> list[Trial]:
    """A trial for every place."""
    return [filler if row == PADDING else trials[row] for row in rows.flat]
