"""Says in plain words whether personalisation worked. Only an interval can show that it did."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from deper_jax.report.glossary import is_empty
from deper_jax.report.scoreboard import Score, score

Outcome = Literal["above", "below", "unclear", "untested"]

_ROUNDING = 1e-9
_CLAIMS = {
    "cls": "A generated description is closest to its own person's {} of the time",
    "own_wins": "A person's own persona fits their words better than another's {} of the time",
    "swap_drop": "With someone else's persona, the scores fall by {}",
}
_AGAINST_CHANCE = {
    "above": "Above chance",
    "below": "Below chance",
    "unclear": "Could be chance",
    "untested": "No interval",
}
_AGAINST_AVERAGE = {
    "above": "Above the average persona",
    "below": "Below the average persona",
    "unclear": "Intervals overlap",
    "untested": "No interval",
}


class Finding(NamedTuple):
    outcome: Outcome
    badge: str
    sentence: str


class Verdict(NamedTuple):
    tone: Literal["good", "mixed", "none"]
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

    above = sum(check.outcome == "above" for check in checks)
    if all(check.outcome == "untested" for check in checks):
        return Verdict("none", "These data cannot show whether it worked.", findings, caveat)
    if not above:
        return Verdict("none", "There is no clear sign that it worked.", findings, caveat)
    if above < len(checks):
        headline = f"The evidence is mixed: {above} of {len(checks)} checks beat chance."
        return Verdict("mixed", headline, findings, caveat)
    if comparison and comparison.outcome == "below":
        headline = "It tells people apart, but an average persona matches their text better."
        return Verdict("mixed", headline, findings, caveat)
    headline = "It probably worked, but the test set is small." if caveat else "It worked."
    return Verdict("good", headline, findings, caveat)


def _against_chance(score: Score, claim: str) -> Finding | None:
    value, interval = score.own
    if value is None or score.chance is None:
        return None
    outcome = _compare(interval, [score.chance, score.chance])
    bounds = " ({:.1%} to {:.1%})".format(*interval) if interval else ""
    sentence = f"{claim.format(f'{value:.1%}')}{bounds}. Chance is {score.chance:.1%}."
    return Finding(outcome, _AGAINST_CHANCE[outcome], sentence)


def _against_average(score: Score) -> Finding | None:
    if score.own.value is None or score.average is None or score.average.value is None:
        return None
    outcome = _compare(score.own.interval, score.average.interval)
    sentence = (
        f"The match with each person's text ({score.label}) is {score.own.value:.3f} with their "
        f"own persona, and {score.average.value:.3f} with an average one."
    )
    return Finding(outcome, _AGAINST_AVERAGE[outcome], sentence)


def _compare(interval: list[float] | None, other: list[float] | None) -> Outcome:
    if not interval or not other:
        return "untested"
    if interval[0] > other[1] + _ROUNDING:
        return "above"
    return "below" if interval[1] < other[0] - _ROUNDING else "unclear"
