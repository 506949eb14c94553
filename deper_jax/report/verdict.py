"""Says in plain words whether personalisation worked. Only an interval can show that it did."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from deper_jax.report.glossary import is_empty
from deper_jax.report.scoreboard import Score, score

Outcome = Literal["above", "below", "unclear", "untested"]

_ROUNDING = 1e-9
_CLAIMS = {
    "cls": "of generated descriptions are closest to the right person's",
    "own_wins": "of the time, a person's persona fits their words better than another's does",
    "swap_drop": "is the fall in score with someone else's persona",
}
_AGAINST_CHANCE = {
    "above": "Above chance",
    "below": "Below chance",
    "unclear": "Could be chance",
    "untested": "No interval",
}
_AGAINST_AVERAGE = {
    "above": "Above average",
    "below": "Below average",
    "unclear": "Could be a tie",
    "untested": "No interval",
}


class Finding(NamedTuple):
    """`figure` and `claim` read as one sentence, and `baseline` is what the figure must beat."""

    outcome: Outcome
    badge: str
    figure: str
    claim: str
    baseline: str
    score: Score


class Verdict(NamedTuple):
    tone: Literal["good", "mixed", "bad", "none"]
    headline: str
    findings: list[Finding]
    caveat: str | None


def verdict(group: Mapping[str, Any], method: str | None) -> Verdict:
    if is_empty(group):
        return Verdict("none", "There are no test trials in this group.", [], None)
    if method == "zero_shot":
        return Verdict("none", "This baseline gives everyone the same description.", [], None)
    checks = [f for key in _CLAIMS if (f := _against_chance(score(group, key), _CLAIMS[key]))]
    comparison = _against_average(score(group, "cider"))
    findings = [*checks, comparison] if comparison else checks
    caveat = group.get("reasons", {}).get("intervals")

    tested = sum(check.outcome != "untested" for check in checks)
    above = sum(check.outcome == "above" for check in checks)
    if not tested:
        return Verdict("none", "These data cannot show whether it worked.", findings, caveat)
    if not above:
        return Verdict("bad", "There is no clear sign that it worked.", findings, caveat)
    if above < tested:
        headline = f"Partly: {above} of {tested} checks beat chance."
        return Verdict("mixed", headline, findings, caveat)
    if comparison and comparison.outcome == "below":
        headline = "It tells people apart, but an average persona matches their text better."
        return Verdict("mixed", headline, findings, caveat)
    headline = "Probably, on a small sample." if caveat else "Yes, it worked."
    return Verdict("good", headline, findings, caveat)


def _against_chance(score: Score, claim: str) -> Finding | None:
    value, interval = score.own
    if value is None or score.chance is None:
        return None
    outcome = _compare(interval, [score.chance, score.chance])
    baseline = f"Chance is {score.chance:.1%}."
    return Finding(outcome, _AGAINST_CHANCE[outcome], f"{value:z.1%}", claim, baseline, score)


def _against_average(score: Score) -> Finding | None:
    if score.own.value is None or score.average is None or score.average.value is None:
        return None
    outcome = _compare(score.own.interval, score.average.interval)
    return Finding(
        outcome,
        _AGAINST_AVERAGE[outcome],
        f"{score.own.value:.3f}",
        f"is the match with each person's own text ({score.label})",
        f"An average persona gets {score.average.value:.3f}.",
        score,
    )


def _compare(interval: list[float] | None, other: list[float] | None) -> Outcome:
    if not interval or not other:
        return "untested"
    if interval[0] > other[1] + _ROUNDING:
        return "above"
    return "below" if interval[1] < other[0] - _ROUNDING else "unclear"
