"""Predicts gazing sequences and captions for held-out photos."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from deper_jax.data.coco.photos import Regions
from deper_jax.gaze.decoding import DecodedCaption, fixed_random, predict_captions, predict_gaze
from deper_jax.gaze.examples import Example, Indices
from deper_jax.gaze.inputs import PhotoInputs
from deper_jax.gaze.rules import by_rule
from deper_jax.metrics.orders import Ordering


@dataclasses.dataclass
class PhotoPrediction:
    """The gazing sequence and the caption that are predicted for a photo.

    `round` is the index of the caption whose regions the model was given, if any.
    """

    example: Example
    round: int | None = None
    gaze: Indices = ()
    caption: DecodedCaption | None = None
    reversal_changes: bool | None = None

    @property
    def truths(self) -> Sequence[Indices]:
        """The true sequences that the prediction is compared with."""
        every = self.example.sequences
        return every if self.round is None else [every[self.round]]

    @property
    def regions(self) -> Regions:
        return self.example.view.regions.take(self.gaze)

    def as_line(self) -> dict[str, Any]:
        """Returns the prediction's line of predictions.jsonl.

        Without a captioner, the texts are the labels of the sequences.
        """
        photo = self.example.photo
        fields: dict[str, Any] = {"image": photo.name}
        if self.round is not None:
            fields["round"] = self.round + 1
        if self.caption:
            fields |= {"prediction": self.caption.text, "references": photo.captions}
            fields["truncated"] = self.caption.truncated
        else:
            fields |= {"prediction": self.names(self.gaze)}
            fields["references"] = list(map(self.names, self.truths))
        return fields | {"gaze": self.regions.as_json()}

    def names(self, sequence: Indices) -> str:
        """Joins the labels of a sequence's regions with commas."""
        return ", ".join(self.example.view.regions.take(sequence).names)


def predict(model: Any, inputs: PhotoInputs, examples: Sequence[Example]) -> list[PhotoPrediction]:
    """One prediction for each photo, or for each caption where its regions are given."""
    config, variant = inputs.config, inputs.variant
    if variant.given_true_regions:
        predictions = [
            PhotoPrediction(each, i) for each in examples for i in range(len(each.sequences))
        ]
    else:
        predictions = [PhotoPrediction(each) for each in examples]

    if variant.has_pointer:
        predictions = [
            prediction
            for prediction in predictions
            if prediction.round is None or len(prediction.truths[0]) > 1
        ]
        requests = [(prediction.example.view, prediction.truths[0]) for prediction in predictions]
        for prediction, gaze in zip(
            predictions, predict_gaze(model, inputs, requests), strict=True
        ):
            prediction.gaze = gaze
    elif variant.given_every_region:
        for prediction in predictions:
            prediction.gaze = inputs.every_region(prediction.example.view, fixed_random(inputs))
    elif variant.captioner_has_gaze:
        random = fixed_random(inputs)
        for prediction in predictions:
            prediction.gaze = inputs.true_gaze(prediction.truths[0], random)

    if variant.has_captioner:
        longer = [prediction for prediction in predictions if len(prediction.gaze) > 1]
        requests = [(prediction.example.view, prediction.gaze) for prediction in predictions]
        requests += [(prediction.example.view, prediction.gaze[::-1]) for prediction in longer]
        captions = iter(predict_captions(model, inputs, requests, config.evaluation.max_tokens))
        for prediction in predictions:
            prediction.caption = next(captions)
        for prediction in longer:
            prediction.reversal_changes = next(captions) != prediction.caption
    return predictions


def orderings(predictions: Sequence[PhotoPrediction], rule: str | None = None) -> list[Ordering]:
    """Each true sequence, beside the one that was predicted or the one that a `rule` gives."""
    found = []
    for prediction in predictions:
        among = None if prediction.round is None else prediction.truths[0]
        gaze = by_rule(rule, prediction.example.view.regions, among) if rule else prediction.gaze
        found += [
            Ordering(prediction.example.photo.name, gaze, true)
            for true in prediction.truths
            if true
        ]
    return found
