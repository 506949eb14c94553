"""Says in plain words whether personalisation worked.

The headline follows from the outcomes of the checks that are shown under it, and from nothing else.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from deper_jax.report.glossary import is_empty
from deper_jax.report.scoreboard import Estimate, Score, score, why_missing

Outcome = Literal["above", "below", "unclear", "untested"]
Tone = Literal["good", "mixed", "bad", "none"]

# A model that knows no one wins on all of four scenes one time in 16, which is more than 5%.
FEWEST_SCENES = 5

_ROUNDING = 1e-9
_CLAIMS = {
    "cls": "of generated descriptions are closest to the right person's",
    "own_wins": "of the time, a person's persona fits their words better than another's does",
    "swap_drop": "of the score is lost with someone else's persona",
}
_AGAINST_CHANCE = {
    "above": "Above chance",
    "below": "Below chance",
    "unclear": "Could be chance",
    "untested": "Too few scenes",
}
_AGAINST_AVERAGE = {
    "above": "Above average",
    "below": "Below average",
    "unclear": "Could be a tie",
    "untested": "Too few scenes",
}


class Finding(NamedTuple):
    """One check, whose `figure` and `claim` read as one sentence.

    Attributes:
        ahead: Whether the figure itself beats its `baseline`, however uncertain it is.
    """

    outcome: Outcome
    ahead: bool
    badge: str
    figure: str
    claim: str
    baseline: str
    score: Score


class Verdict(NamedTuple):
    """A group's card. `missing` names each check that could not be made, and gives the reason."""

    tone: Tone
    headline: str
    findings: Sequence[Finding] = ()
    missing: Sequence[tuple[str, str]] = ()
    caveat: str | None = None


def verdict(group: Mapping[str, Any], method: str | None) -> Verdict:
    """Judges one group of metrics.json."""
    if is_empty(group):
        return Verdict("none", "There are no test trials in this group.")
    if method == "zero_shot":
        return Verdict("none", "This baseline gives everyone the same description.")
    scenes = group.get("counts", {}).get("scenes", FEWEST_SCENES)
    scores = {key: score(group, key) for key in (*_CLAIMS, "cider")}
    caveat = None
    if scenes < FEWEST_SCENES:
        scores = {key: _without_intervals(each) for key, each in scores.items()}
        caveat = f"A check needs {FEWEST_SCENES} or more test scenes, and this group has {scenes}."

    findings, missing, cider = [], [], scores.pop("cider")
    for key, each in scores.items():
        if each.own.value is None or each.chance is None:
            missing.append((each.label, each.own.reason))
        else:
            findings.append(_against_chance(each, each.own.value, each.chance, _CLAIMS[key]))
    average = cider.average or Estimate(None, None, why_missing(group, "average_persona"))
    if cider.own.value is None or average.value is None:
        reason = cider.own.reason if cider.own.value is None else average.reason
        missing.append(("CIDEr against the average persona", reason))
    else:
        findings.append(_against_average(cider, cider.own.value, average.value, average.interval))
    return Verdict(*_headline(findings), findings, missing, caveat)


def _headline(findings: Sequence[Finding]) -> tuple[Tone, str]:
    outcomes = [finding.outcome for finding in findings]
    passed, failed, total = outcomes.count("above"), outcomes.count("below"), len(outcomes)
    if not findings:
        return "none", "These data cannot show whether it worked."
    if outcomes.count("untested") == total:
        if all(finding.ahead for finding in findings):
            return "none", "It looks that way, but there are too few scenes to be sure."
        return "none", "There are too few scenes to tell."
    if passed and failed:
        return "mixed", f"The checks disagree: {passed} for, and {failed} against."
    if failed:
        return "bad", "No, it did not work."
    if not passed:
        return "bad", "There is no clear sign that it worked."
    if passed < total:
        return "mixed", f"Partly: it passes {passed} of the {total} checks."
    if total == 1:
        return "good", "Probably, by the one check that could be made."
    return "good", "Yes, it worked."


def _without_intervals(score: Score) -> Score:
    own, average = score.own, score.average
    return dataclasses.replace(
        score, own=own._replace(interval=None), average=average and average._replace(interval=None)
    )


def _against_chance(score: Score, value: float, chance: float, claim: str) -> Finding:
    outcome = _compare(score.own, chance, [chance, chance])
    if value < 0:  # Only the swap drop can be.
        claim = claim.replace("lost", "gained")
    ahead, baseline = value > chance + _ROUNDING, f"Chance is {chance:.1%}."
    figure = f"{abs(value):.1%}"
    return Finding(outcome, ahead, _AGAINST_CHANCE[outcome], figure, claim, baseline, score)


def _against_average(
    score: Score, value: float, average: float, interval: list[float] | None
) -> Finding:
    outcome = _compare(score.own, average, interval)
    return Finding(
        outcome,
        value > average + _ROUNDING,
        _AGAINST_AVERAGE[outcome],
        f"{value:.3f}",
        f"is the match with each person's own text ({score.label})",
        f"An average persona gets {average:.3f}.",
        score,
    )


def _compare(own: Estimate, baseline: float, interval: list[float] | None) -> Outcome:
    """A percentile interval need not hold its own figure, so both must clear the baseline's."""
    if own.value is None or not own.interval or not interval:
        return "untested"
    ours, theirs = (own.value, *own.interval), (baseline, *interval)
    if min(ours) > max(theirs) + _ROUNDING:
        return "above"
    return "below" if max(ours) < min(theirs) - _ROUNDING else "unclear"
