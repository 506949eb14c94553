import itertools

import pytest

from deper_jax.report.verdict import verdict
from tests.report.samples import group

AT_CHANCE = {
    "cls": (0.2, [0.1, 0.3]),
    "own_wins": (0.6, [0.5, 0.7]),
    "swap_drop": (-0.2, [-0.3, -0.1]),
}
TIED = {"cider": (0.45, [0.4, 0.5])}
THREE_SCENES = {"counts": {"rows": 6, "scenes": 3}, "reasons": {"intervals": "Few scenes."}}
NO_CHECKS = dict.fromkeys(("cls", "own_wins", "swap_drop"))


@pytest.mark.parametrize(
    ("changes", "tone", "headline"),
    [
        ({}, "good", "Yes"),
        ({"counts": {"rows": 10, "scenes": 5}}, "good", "Yes"),
        ({"cls": None}, "good", "Yes"),
        (NO_CHECKS, "good", "the one check"),
        ({"own_wins": 0.1}, "mixed", "3 of the 4"),
        ({"cls": AT_CHANCE["cls"]} | TIED, "mixed", "2 of the 4"),
        ({"cider": (0.1, [0.05, 0.2])}, "mixed", "3 for, and 1 against"),
        (AT_CHANCE, "mixed", "1 for, and 1 against"),
        (AT_CHANCE | TIED, "bad", "did not work"),
        (AT_CHANCE | TIED | {"swap_drop": None}, "bad", "no clear sign"),
        (THREE_SCENES, "none", "It looks that way"),
        (THREE_SCENES | AT_CHANCE, "none", "too few scenes to tell"),
        (NO_CHECKS | {"average_persona": None}, "none", "cannot show"),
    ],
)
def test_headline(changes, tone, headline):
    result = verdict(group(**changes), "deper")
    assert result.tone == tone
    assert headline in result.headline


@pytest.mark.parametrize("scenes", [1, 4, 5, 30])
def test_no_headline_contradicts_the_badges_under_it(scenes):
    baselines = {"cls": 0.125, "own_wins": 0.5, "swap_drop": 0, "cider": 0.33}

    def cases(at):
        """Above, below, unclear, without an interval on either side, and missing."""
        offsets = (0.11, 0.1, 0.12), (-0.11, -0.12, -0.1), (0.01, -0.1, 0.1)
        bounded = [(at + value, [at + low, at + high]) for value, low, high in offsets]
        return [*bounded, at + 0.1, at - 0.1, None]

    for values in itertools.product(*map(cases, baselines.values())):
        scores = dict(zip(baselines, values, strict=True))
        card = verdict(group(**scores, counts={"rows": 60, "scenes": scenes}), "deper")
        badges = [finding.badge.split()[0] for finding in card.findings]
        assert len(card.missing) == values.count(None) == 4 - len(badges)
        assert (card.tone == "good") == (set(badges) == {"Above"})
        assert (card.tone == "mixed") == ({"Above"} < set(badges))
        assert (card.tone == "none") == (set(badges) <= {"Too"})
        assert scenes >= 5 or card.tone == "none"
        if card.headline.startswith("Partly"):
            assert f"{badges.count('Above')} of the {len(badges)}" in card.headline
            assert "Below" not in badges


def test_a_swap_that_helps_is_not_called_a_loss():
    finding = verdict(group(**AT_CHANCE), "deper").findings[2]
    assert f"{finding.figure} {finding.claim}".startswith("20.0% of the score is gained")


def test_an_interval_that_touches_chance_does_not_beat_it():
    findings = verdict(group(**AT_CHANCE, cider=(0.45, [0.4, 0.5])), "deper").findings
    assert [finding.outcome for finding in findings] == ["unclear", "unclear", "below", "unclear"]


def test_rounding_does_not_beat_chance():
    same_for_all = group(cls=(0.25, [0.25, 0.25]), cls_chance=0.24999999999999994)
    assert verdict(same_for_all, "deper").findings[0].outcome == "unclear"
