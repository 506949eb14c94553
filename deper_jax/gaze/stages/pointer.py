"""The pointer network, or the Sinkhorn baseline, learns each caption's gazing sequence."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from deper_jax.gaze.examples import Example, Indices
from deper_jax.gaze.inputs import PhotoInputs, stacked
from deper_jax.gaze.stages.base import Captions, PhotoStage, each_photo
from deper_jax.models.dropout import Dropout
from deper_jax.models.gaze.regions import Order, Scene
from deper_jax.training.stage import Outcome


class PointerBatch(NamedTuple):
    """Photos with their candidate regions, and the true sequences as indices among those.

    PtrNet-GP is `offered` one set of regions for each photo, and the others one per caption.
    """

    scene: Scene
    offered: Order
    targets: Order


class PointerStage(PhotoStage):
    """Trains the pointer network on the likelihood of the captions' gazing sequences."""

    name = "pointer"
    unaffected_by = (
        *("captioner", "gaze", "scst", "loss.*", "stages.captioner.*", "stages.scst.*"),
        *("data.min_count", "data.max_words", "encoder.fine_tune", "model.width", "model.heads"),
        *("model.refiner_layers", "model.dropout", "model.attention_dropout", "model.aoa_dropout"),
    )
    transferred_prefix = "pointer."

    def __init__(self, inputs: PhotoInputs, examples: Sequence[Example]) -> None:
        self._selects = inputs.variant.pointer_selects
        super().__init__(inputs, examples)
        self.rates = {"pointer": self.settings.rate}

    def usable(self, example: Example) -> Sequence[int]:
        fewest = 1 if self._selects else 2
        return [i for i, each in enumerate(example.sequences) if len(self._target(each)) >= fewest]

    def of_photo(
        self, example: Example, captions: Captions, random: np.random.Generator, epoch: float
    ) -> PointerBatch:
        inputs, view = self.inputs, example.view
        truths = [() if i is None else self._target(example.sequences[i]) for i in captions]
        if self._selects:
            offers = [inputs.offer(view, (), random)] * len(truths)
            offered = inputs.offered(offers[0])
        else:
            offers = [inputs.offer(view, truth, random) for truth in truths]
            offered = stacked(list(map(inputs.offered, offers)))
        pairs = zip(offers, truths, strict=True)
        targets = [inputs.order(list(map(offer.index, truth))) for offer, truth in pairs]
        return PointerBatch(inputs.for_pointer(view), offered, stacked(targets))

    def loss(
        self, model: Any, carry: None, frozen: None, batch: PointerBatch, key: Array | None
    ) -> Outcome:
        def nll_of(photo: PointerBatch, key: Array | None) -> Array:
            dropout = Dropout(self.config.model.pointer_dropout, key)
            nll = jax.vmap(model.pointer.nll, (None, None if self._selects else 0, 0, None))
            return nll(*photo, dropout)

        real = batch.targets.length > 0
        total = each_photo(nll_of, batch, key).sum(where=real)
        return Outcome(total / jnp.maximum(1, real.sum()), {}, real.sum(), None)

    def _target(self, sequence: Indices) -> Indices:
        if self._selects:
            sequence = tuple(
                index for index in sequence if index < self.inputs.config.data.candidates
            )
        return self.inputs.within_limits(sequence)
