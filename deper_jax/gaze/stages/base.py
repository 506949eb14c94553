"""What the objectives on photos have in common: a batch is some photos × some captions of each."""

import abc
import itertools
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from deper_jax.errors import DeperError
from deper_jax.gaze.examples import Example
from deper_jax.gaze.inputs import PhotoInputs, stacked
from deper_jax.storage import hosts
from deper_jax.training.sampler import PADDING, BatchSampler, padded

# Indices of a photo's captions, with None where it has too few.
Captions = Sequence[int | None]


class PhotoStage(abc.ABC):
    """`name` is the stage, and also its section of `config.stages`."""

    name: str
    frozen: Any = None
    carry: Any = None
    multiple = 1

    def __init__(self, inputs: PhotoInputs, examples: Sequence[Example]) -> None:
        self.inputs, self.examples, self.config = inputs, examples, inputs.config
        self.settings = self.config.stages[self.name]
        self._seed = self.config.seed, zlib.crc32(self.name.encode())
        training, self._validation = self._plan("train"), self._plan("val")
        if training is None:
            raise DeperError(
                f"No training caption has the regions that the {self.name} stage needs. Sequences "
                "come from data.entities, or from nouns that name the class of a box."
            )
        self._training, self.batches_per_epoch = training, training.batches_per_epoch

    @abc.abstractmethod
    def gather(
        self, example: Example, captions: Captions, random: np.random.Generator, epoch: float
    ) -> Any:
        """One photo's part of a batch."""

    def usable(self, example: Example) -> Sequence[int]:
        """The captions to learn from."""
        return range(len(example.photo.captions))

    def begin(self, model: Any) -> Sequence[Example]:
        """Called with the model that the stage starts from. Gives the dataset's rows."""
        return self.examples

    def batch(self, index: int, rows: Sequence[Example]) -> Any:
        return self._batch(self._training[index], index)

    def validation(self) -> Iterator[Any]:
        batches = self._validation.each_once() if self._validation else iter(())
        for rows in itertools.islice(batches, self.settings.validation_batches):
            yield self._batch(rows, 0)

    def _batch(self, rows: np.ndarray, index: int) -> Any:
        return hosts.part(padded(rows, self.multiple), lambda mine: self._gathered(mine, index))

    def _gathered(self, rows: np.ndarray, index: int) -> Any:
        """A photo's part depends on the seed, `index` and its row, and not on the other rows."""
        parts, count = [], self.settings.per_image
        for row in rows[:, 0]:
            random = np.random.default_rng([*self._seed, index, row + 1])
            example = self.examples[row]
            chosen = [] if row == PADDING else random.permutation(self.usable(example)).tolist()
            captions = (chosen + [None] * count)[:count]
            parts.append(self.gather(example, captions, random, index / self.batches_per_epoch))
        return stacked(parts)

    def _plan(self, split: str) -> BatchSampler | None:
        chosen = {
            row: example.photo.id
            for row, example in enumerate(self.examples)
            if example.photo.split == split and self.usable(example)
        }
        if not chosen:
            return None
        rows, ids = list(chosen), list(chosen.values())
        return BatchSampler(rows, ids, batch=self.settings.batch, per_image=1, seed=self._seed)


def each_photo(function: Callable[[Any, Any], Any], batch: Any, key: Array | None) -> Any:
    """Maps over a batch, with a key for each photo."""
    return jax.vmap(function)(batch, split(key, len(batch.scene.image)))


def split(key: Array | None, count: int) -> Array | None:
    return None if key is None else jax.random.split(key, count)
