"""The table that says for whom personalisation worked: a row of mean scores for each subject."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from deper_jax.metrics.unspaced import count_words
from deper_jax.report.contents import ScoredTrial, Subject

_SCORES = ("own_wins", "cls", "cider", "oss", "meteor", "rouge_l", "bleu4", "nll")
_WHY_MISSING = {
    "own_wins": "no one else in their group has a persona.",
    "cls": "no one else in their group described their pictures.",
}
_FOR_THE_GROUP = "their group has no such score, for the reason given under Scores."


class PersonRow(NamedTuple):
    """One subject's means over their test trials."""

    subject: Subject
    trials: int
    real_words: float | None
    generated_words: float | None
    scores: dict[str, float | None]


class PeopleTable(NamedTuple):
    """The rows of each group, from the person who is served worst to the one served best.

    Attributes:
        columns: The scores that anyone has.
        reasons: For each column with a gap, why someone with test trials can lack that score.
    """

    entries: list[PersonRow]
    columns: list[str]
    reasons: dict[str, str]


def people_table(subjects: Sequence[Subject], trials: Sequence[ScoredTrial]) -> PeopleTable:
    """Gives a row to each of `subjects`, whether or not they have any of `trials`."""
    by_subject = defaultdict(list)
    for trial in trials:
        by_subject[trial.subject].append(trial)
    entries = [_entry(subject, by_subject[subject.name]) for subject in subjects]
    columns = [key for key in _SCORES if any(e.scores[key] is not None for e in entries)]
    gaps = [key for key in columns if any(e.trials and e.scores[key] is None for e in entries)]

    def rank(entry: PersonRow) -> tuple[str, list[float]]:
        scores = (entry.scores[key] for key in columns)
        return entry.subject.group, [math.inf if score is None else score for score in scores]

    reasons = {key: _WHY_MISSING.get(key, _FOR_THE_GROUP) for key in gaps}
    return PeopleTable(sorted(entries, key=rank), columns, reasons)


def _entry(subject: Subject, trials: Sequence[ScoredTrial]) -> PersonRow:
    return PersonRow(
        subject,
        len(trials),
        _mean(count_words(trial.reference) for trial in trials),
        _mean(count_words(trial.prediction) for trial in trials),
        {key: _mean(trial.scores.get(key) for trial in trials) for key in _SCORES},
    )


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None and math.isfinite(value)]
    return fmean(defined) if defined else None
