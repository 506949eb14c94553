"""What a run predicts for held-out photos."""

import dataclasses
from collections.abc import Sequence

from deper_jax.data.coco.photos import Regions
from deper_jax.gaze import needs
from deper_jax.gaze.decoding import DecodedCaption, fixed_random, predict_captions, predict_gaze
from deper_jax.gaze.examples import Example, Indices
from deper_jax.gaze.rules import by_rule
from deper_jax.gaze.trained import TrainedGaze
from deper_jax.metrics.orders import Ordering


@dataclasses.dataclass
class PhotoPrediction:
    """One prediction. `round` is the caption whose regions it was given, if any, from 0."""

    example: Example
    round: int | None = None
    gaze: Indices = ()
    caption: DecodedCaption | None = None
    reversal_changes: bool | None = None

    @property
    def truths(self) -> Sequence[Indices]:
        every = self.example.sequences
        return every if self.round is None else [every[self.round]]

    @property
    def regions(self) -> Regions:
        return self.example.view.regions.take(self.gaze)

    def names(self, sequence: Indices) -> str:
        return ", ".join(self.example.view.regions.take(sequence).names)


def run_trials(trained: TrainedGaze, examples: Sequence[Example]) -> list[PhotoPrediction]:
    model, inputs, config = trained.model, trained.inputs, trained.inputs.config
    points = "pointer" in needs.stages(config)
    if needs.true_regions(config):
        trials = [PhotoPrediction(each, i) for each in examples for i in range(len(each.sequences))]
    else:
        trials = [PhotoPrediction(each) for each in examples]

    if points:
        trials = [trial for trial in trials if trial.round is None or len(trial.truths[0]) > 1]
        requests = [(trial.example.view, trial.truths[0]) for trial in trials]
        for trial, gaze in zip(trials, predict_gaze(model, inputs, requests), strict=True):
            trial.gaze = gaze
    elif config.gaze == "all":
        for trial in trials:
            trial.gaze = inputs.every_region(trial.example.view, fixed_random(inputs))
    elif config.gaze != "none":
        random = fixed_random(inputs)
        for trial in trials:
            trial.gaze = inputs.true_gaze(trial.truths[0], random)

    if config.captioner != "none":
        longer = [trial for trial in trials if len(trial.gaze) > 1]
        requests = [(trial.example.view, trial.gaze) for trial in trials]
        requests += [(trial.example.view, trial.gaze[::-1]) for trial in longer]
        captions = iter(predict_captions(model, inputs, requests, config.evaluation.max_tokens))
        for trial in trials:
            trial.caption = next(captions)
        for trial in longer:
            trial.reversal_changes = next(captions) != trial.caption
    return trials


def orderings(trials: Sequence[PhotoPrediction], rule: str | None = None) -> list[Ordering]:
    """Each true sequence, beside the one that was predicted or the one that a `rule` gives."""
    found = []
    for trial in trials:
        among = None if trial.round is None else trial.truths[0]
        gaze = by_rule(rule, trial.example.view.regions, among) if rule else trial.gaze
        found += [Ordering(trial.example.photo.name, gaze, true) for true in trial.truths if true]
    return found
