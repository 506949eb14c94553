"""A row of mean scores for each subject."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from deper_jax.report.contents import ScoredTrial, Subject

_SCORES = ("own_wins", "cls", "cider", "oss", "meteor", "rouge_l", "bleu4", "nll")


class PersonRow(NamedTuple):
    subject: Subject
    trials: int
    real_words: float | None
    generated_words: float | None
    scores: dict[str, float | None]


class PeopleTable(NamedTuple):
    entries: list[PersonRow]
    columns: list[str]  # The scores that anyone has.


def people_table(subjects: Sequence[Subject], descriptions: Sequence[ScoredTrial]) -> PeopleTable:
    trials = defaultdict(list)
    for description in descriptions:
        trials[description.subject].append(description)
    entries = [_entry(subject, trials[subject.name]) for subject in subjects]
    columns = [key for key in _SCORES if any(e.scores[key] is not None for e in entries)]
    return PeopleTable(entries, columns)


def _entry(subject: Subject, trials: Sequence[ScoredTrial]) -> PersonRow:
    return PersonRow(
        subject,
        len(trials),
        _mean(len(trial.reference.split()) for trial in trials),
        _mean(len(trial.prediction.split()) for trial in trials),
        {key: _mean(trial.scores.get(key) for trial in trials) for key in _SCORES},
    )


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None and math.isfinite(value)]
    return fmean(defined) if defined else None
