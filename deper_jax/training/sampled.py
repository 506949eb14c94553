"""A stage whose batches are some images × some rows of each, dealt anew in every epoch."""

import abc
import itertools
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from deper_jax.training import hosts
from deper_jax.training.sampler import BatchSampler, padded
from deper_jax.training.stage import Stage, repeated


class SampledStage(Stage):
    """A subclass says in `gather` what a batch holds. That is the one statement of its shapes.

    Args:
        training: The image of each row to train on. Rows are indices into the subclass's data.
        validation: The same for validation, which may be empty.
        per_image: The most rows of one image in a batch.
    """

    def __init__(
        self,
        config: Any,
        training: Mapping[int, str],
        validation: Mapping[int, str],
        per_image: int,
    ) -> None:
        self.config, self.settings = config, getattr(config.stages, self.name)
        self.seed = config.seed, zlib.crc32(self.name.encode())

        def sampler(images: Mapping[int, str]) -> BatchSampler:
            rows, names, batch = list(images), list(images.values()), self.settings.batch
            return BatchSampler(rows, names, batch=batch, per_image=per_image, seed=self.seed)

        self.sampler = sampler(training)
        self._validation = sampler(validation) if validation else None
        self.batches_per_epoch = self.sampler.batches_per_epoch

    @abc.abstractmethod
    def gather(self, rows: np.ndarray, index: int) -> Any:
        """The arrays for some images of batch number `index`, from what `draw` gave for them."""

    def draw(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Adds any further rows that are drawn at random. Every host draws for the whole batch."""
        return rows

    def batch(self, index: int) -> Any:
        random = np.random.default_rng([*self.seed, index, 1])
        return self._own_part(self.draw(self.sampler[index], random), index)

    def batch_shapes(self) -> Any:
        """One image is gathered and then repeated, since a pod's batch may not fit this machine."""
        rows = padded(self.draw(self.sampler[0], np.random.default_rng(0)), self.row_multiple)
        return repeated(self.gather(rows[:1], 0), len(rows))

    def validation(self) -> Iterator[Any]:
        random = np.random.default_rng([*self.seed, 0, 2])
        batches = self._validation.each_once() if self._validation else iter(())
        for rows in itertools.islice(batches, self.settings.validation_batches):
            yield self._own_part(self.draw(rows, random), 0)

    def _own_part(self, rows: np.ndarray, index: int) -> Any:
        return hosts.part(padded(rows, self.row_multiple), lambda mine: self.gather(mine, index))
