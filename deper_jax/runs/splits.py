"""The split that a run used, kept so that no later draw can move a test trial into training."""

import collections
import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

from deper_jax.files import digest
from deper_jax.study.trial import Trial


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

    def apply(self, trials: Sequence[Trial]) -> list[Trial] | None:
        """The trials with their splits in the run, or None if the run does not know them all."""
        known = []
        for trial in trials:
            split, _, mark = self.subjects.get(trial.subject, {}).get(trial.name, "").partition(" ")
            if mark != _mark(trial):
                return None
            known.append(dataclasses.replace(trial, split=split))
        return known


def _mark(trial: Trial) -> str:
    return digest(trial.subject, trial.name, trial.description)[:8]
