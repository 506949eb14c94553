"""A group's scores, each beside chance and beside the average persona."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from deper_jax.report import glossary

_TOPICS = {
    "Telling people apart": glossary.PERSONAL,
    "Matching the real text": glossary.TEXT,
    "Following attention": glossary.ATTENTION,
}


class Estimate(NamedTuple):
    value: float | None
    interval: list[float] | None


@dataclasses.dataclass(frozen=True)
class Score:
    """`average` is None where the average persona has no such score."""

    label: str
    meaning: str
    own: Estimate
    average: Estimate | None
    chance: float | None

    @property
    def span(self) -> tuple[float, float]:
        """The ends of an axis that holds 0 and all the figures."""
        figures = [0.0, self.chance or 0.0]
        for value, interval in filter(None, (self.own, self.average)):
            figures += [value or 0.0, *(interval or ())]
        return min(figures), max(figures) or 1.0

    def percent(self, figure: float) -> str:
        low, high = self.span
        return f"{100 * (figure - low) / (high - low):.1f}%"


def score(group: Mapping[str, Any], key: str) -> Score:
    average = group.get("average_persona") or {}
    return Score(
        *glossary.TERMS.get(key, (key, "")),
        own=_estimate(group, key),
        # Human consistency belongs to the people, whatever the persona.
        average=_estimate(average, key) if key in average and key != "human_consistency" else None,
        chance=glossary.chance(group, key),
    )


def every_score(group: Mapping[str, Any]) -> list[Score]:
    return [score(group, key) for key in glossary.scores_of(group)]


def topics(group: Mapping[str, Any]) -> dict[str, list[Score]]:
    keys = [key for key in glossary.scores_of(group) if not key.endswith("_chance")]
    others = [key for key in keys if key not in glossary.TERMS]
    return {
        topic: scores
        for topic, terms in {**_TOPICS, "Other scores": others}.items()
        if (scores := [score(group, key) for key in terms if key in keys])
    }


def notes(group: Mapping[str, Any]) -> dict[str, list[str]]:
    """Each reason that the scorer gave, with the scores that it applies to."""
    own = group.get("reasons", {})
    labels: dict[str, list[str]] = defaultdict(list)
    for key, reason in own.items():
        labels[reason] += [glossary.label(key)] if key in glossary.scores_of(group) else []
    for key, reason in (group.get("average_persona") or {}).get("reasons", {}).items():
        if own.get(key) != reason:
            labels[reason].append(f"{glossary.label(key)} of the average persona")
    return dict(labels)


def _estimate(group: Mapping[str, Any], key: str) -> Estimate:
    return Estimate(group.get(key), group.get("intervals", {}).get(key))
