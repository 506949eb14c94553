import numpy as np
import pytest

from deper_jax.metrics.trajectories import intersection, intersection_chance

A, B, C = (np.array([x, 0, x + 0.25, 1]) for x in (0, 0.25, 0.75))


@pytest.mark.parametrize(
    ("predicted", "share"),
    [([A, B, C], 1), ([B, A, B], 1), ([C, C, A], 1 / 3), ([A, A, A, C, C], 3 / 5), ([C], 0)],
)
def test_a_box_may_be_one_step_early_or_late(predicted, share):
    assert intersection([np.array([A, B, C])], [np.array(predicted)]).total() == pytest.approx(
        share
    )


def test_boxes_that_only_touch_miss_and_a_trial_without_attention_does_not_count():
    true = [np.array([A]), np.array([A]), np.zeros((0, 4))]
    assert intersection(true, [np.array([B]), np.array([A]), np.array([A])]).total() == 0.5


def test_chance_is_what_the_reconstructions_score_in_other_scenes():
    true, everywhere = [np.array([A]), np.array([C])], [np.array([[0, 0, 1, 1]])] * 2
    assert intersection_chance(true, true, ["one", "two"]) == 0
    assert intersection_chance(true, everywhere, ["one", "two"]) == 1
    assert intersection_chance(true, true, ["one", "one"]) is None
