"""The sections of a report on personal descriptions, which are DEPER's."""

from collections.abc import Mapping, Sequence
from typing import Any

from deper_jax.report import embedding_map, gallery, glossary, people
from deper_jax.report.contents import ScoredTrial, Subject
from deper_jax.report.page import SCORES, Section
from deper_jax.report.verdict import verdict

_MOST_SUBJECTS = 500


def description_sections(
    config: Mapping[str, Any],
    metrics: Mapping[str, Any],
    subjects: Sequence[Subject],
    trials: Sequence[ScoredTrial],
) -> list[Section]:
    """Whether personalisation worked, for whom, by which scores, and where it failed."""
    groups, listed = glossary.groups_of(metrics), _listed(subjects)
    verdicts = {name: verdict(group, config.get("method")) for name, group in groups.items()}
    counts = {"subject_count": len(subjects), "trial_count": len(trials)}
    table = {"table": people.people_table(listed, trials)}
    plane = {"map": embedding_map.embedding_map(listed), "embedding_map": embedding_map}
    scores = {"groups": groups, "cut_short": sum(trial.truncated for trial in trials)}
    examples = {
        "pictures": gallery.gallery(trials),
        "picture_count": len({trial.name for trial in trials}),
    }
    sections = [
        Section("verdict.html", counts | {"verdicts": verdicts}, "Verdict"),
        Section("people.html", counts | table | plane, "People"),
        Section("scores.html", scores, SCORES),
        Section("examples.html", counts | examples, "Examples"),
    ]
    if worst := gallery.failures(trials):
        measure, pictures = worst
        values = {"measure": measure, "pictures": pictures}
        sections.append(Section("failures.html", values, "Failures"))
    return sections


def _listed(subjects: Sequence[Subject]) -> list[Subject]:
    """The subjects by group. Where there are too many, a small group is kept whole."""
    listed = gallery.in_turns((subject.group, subject) for subject in subjects)
    return sorted(listed[:_MOST_SUBJECTS], key=lambda subject: subject.group)
