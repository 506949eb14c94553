import pytest

from deper_jax.report.verdict import verdict
from tests.report.samples import group

AT_CHANCE = {
    "cls": (0.2, [0.1, 0.3]),
    "own_wins": (0.6, [0.5, 0.7]),
    "swap_drop": (-0.2, [-0.3, -0.1]),
}


@pytest.mark.parametrize(
    ("changes", "tone", "headline"),
    [
        ({}, "good", "Yes"),
        ({"reasons": {"intervals": "Few scenes."}}, "good", "Probably"),
        ({"cls": None}, "good", "Yes"),
        ({"own_wins": 0.9}, "good", "Yes"),
        ({"cls": AT_CHANCE["cls"]}, "mixed", "2 of 3"),
        ({"cls": AT_CHANCE["cls"], "own_wins": 0.9}, "mixed", "1 of 2"),
        ({"cider": (0.1, [0.05, 0.2])}, "mixed", "an average persona matches"),
        (AT_CHANCE, "bad", "no clear sign"),
        ({"cls": 0.9, "own_wins": 0.9, "swap_drop": None}, "none", "cannot show"),
    ],
)
def test_headline(changes, tone, headline):
    result = verdict(group(**changes), "deper")
    assert result.tone == tone
    assert headline in result.headline


def test_an_interval_that_touches_chance_does_not_beat_it():
    findings = verdict(group(**AT_CHANCE, cider=(0.45, [0.4, 0.5])), "deper").findings
    assert [finding.outcome for finding in findings] == ["unclear", "unclear", "below", "unclear"]


def test_rounding_does_not_beat_chance():
    same_for_all = group(cls=(0.25, [0.25, 0.25]), cls_chance=0.24999999999999994)
    assert verdict(same_for_all, "deper").findings[0].outcome == "unclear"
