"""The split that a run used, kept so that no later draw can move a test trial into training."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping
from typing import Self

from deper_jax.data.files import digest
from deper_jax.data.study.trial import Trial


@dataclasses.dataclass(frozen=True)
class SavedSplit:
    """For each subject and image: the split, and a mark that tells the trial from any other."""

    subjects: Mapping[str, Mapping[str, str]]

    @classmethod
    def of(cls, trials: Iterable[Trial]) -> Self:
        subjects: dict[str, dict[str, str]] = collections.defaultdict(dict)
        for trial in trials:
            subjects[trial.subject][trial.name] = f"{trial.split} {_mark(trial)}"
        return cls(dict(subjects))

    def of_trial(self, trial: Trial) -> str | None:
        """None for a trial that the run does not know."""
        split, _, mark = self.subjects.get(trial.subject, {}).get(trial.name, "").partition(" ")
        return split if mark == _mark(trial) else None


def _mark(trial: Trial) -> str:
    return digest(trial.subject, trial.name, trial.description)[:8]
