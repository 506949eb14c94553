"""Which of one person's trials make their persona, and which are left to test it on."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from deper_jax.data.study.splits import enrolment_trials
from deper_jax.data.study.trial import Trial
from deper_jax.deper.trained import TrainedModel


class Enrolment(NamedTuple):
    """The model was trained on none of `held_out`, and on all of `chosen` if they are `seen`."""

    chosen: list[Trial]
    held_out: list[Trial]
    seen: bool

    @property
    def uses_test_trials(self) -> bool:
        return self.chosen[0].split not in (None, "train", "support")


def divide(model: TrainedModel, trials: Sequence[Trial]) -> Enrolment:
    """Trials of the run's own study keep the split that they had in the run."""
    in_run, data = model.run.split().of_trial, model.method.config.data
    split = [
        dataclasses.replace(t, split=in_run(t) or t.split) if t.split in (None, "train") else t
        for t in trials
    ]
    chosen = enrolment_trials(split, data.k_seen, data.k_support) or split[: data.k_seen]
    rest = [trial for trial in split if trial not in chosen and in_run(trial) != "train"]
    rest.sort(key=lambda trial: trial.split not in ("val", "test"))
    return Enrolment(chosen, rest, seen=all(in_run(trial) == "train" for trial in chosen))
