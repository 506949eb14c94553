import numpy as np
import pytest
from scipy import stats

from deper_jax.serve.study.intervals import ClusteredMean, estimate_score, estimate_share


@pytest.mark.parametrize("wins", [0, 1, 12, 15])
def test_one_person_gets_the_exact_binomial_interval(wins):
    found = estimate_share([[choice < wins for choice in range(15)], []])
    assert (found.low, found.high) == pytest.approx(stats.binomtest(wins, 15).proportion_ci())


@pytest.mark.parametrize(("people", "spread"), [(3, 1), (8, 1), (8, 50)])
def test_intervals_cover_the_truth_where_simulated_people_differ(people, spread):
    random = np.random.default_rng(0)
    tastes = random.beta(3 * spread, spread, (300, people, 1))  # Their mean is 0.75.
    found = [estimate_share(study) for study in random.random((300, people, 15)) < tastes]
    assert np.mean([each.low <= 0.75 <= each.high for each in found]) >= 0.92


def test_many_people_who_agree_show_a_preference():
    assert estimate_share([[True] * 12 + [False] * 3] * 8).low > 0.65


def test_scores_get_the_t_interval_of_peoples_means():
    scores = [[0.3, 0.5], [0.4, 0.6], [0.5, 0.6], [0.2, 0.4]]
    for groups, units in ((scores, np.mean(scores, 1)), ([np.ravel(scores)], np.ravel(scores))):
        found, expected = estimate_score(groups, 1), stats.ttest_1samp(units, 0)
        assert (found.low, found.high) == pytest.approx(expected.confidence_interval())
    assert (estimate_score([[0.5]], 1), estimate_score([], 1)) == (
        ClusteredMean(0.5, 1),
        ClusteredMean(),
    )


def test_scores_that_are_all_alike_claim_no_certainty():
    assert estimate_score([[0, 0], [0]], 10) == ClusteredMean(0, 3)
