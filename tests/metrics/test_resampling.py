import numpy as np
import pytest

from deper_jax.metrics.resampling import RESAMPLES, Scenes
from deper_jax.metrics.rows import Row
from deper_jax.metrics.statistics import Statistics


def scenes(count, images_each=1):
    return Scenes(
        [
            Row(image=f"{n}_{i}", scene=f"{n:04}", prediction="", references=("x",))
            for n in range(count)
            for i in range(images_each)
        ]
    )


def test_interval_of_a_mean_agrees_with_its_standard_error():
    values = np.random.default_rng(0).normal(size=400)
    margin = 1.96 * values.std() / 20
    bounds = scenes(400).interval(scenes(400).bootstrap(Statistics.of_mean(values)))
    assert bounds == pytest.approx([values.mean() - margin, values.mean() + margin], abs=0.01)


def test_an_interval_over_five_scenes_holds_the_true_mean_nine_times_in_ten():
    five, samples = scenes(5), np.random.default_rng(0).normal(size=(150, 5))
    bounds = [five.interval(five.bootstrap(Statistics.of_mean(each))) for each in samples]
    assert np.mean([low <= 0 <= high for low, high in bounds]) >= 0.9


def test_copies_within_a_scene_do_not_narrow_the_interval():
    values = np.random.default_rng(0).normal(size=30)
    once = scenes(30).bootstrap(Statistics.of_mean(values))
    assert scenes(30, 4).bootstrap(Statistics.of_mean(values.repeat(4))) == pytest.approx(once)


@pytest.mark.parametrize(("count", "p"), [(1, 1), (5, 2 / 32), (40, 1 / (RESAMPLES + 1))])
def test_winning_every_scene_gives_the_smallest_p(count, p):
    better, worse = Statistics.of_mean(np.ones(count)), Statistics.of_mean(np.zeros(count))
    assert scenes(count).p_value(better, worse) == scenes(count).smallest_p == p


def test_p_by_hand():
    # Of the 8 sums ±3 ±2 ±1, those as far from 0 as 4 are ±6 and ±4.
    assert scenes(3).p_value(Statistics.of_mean([3, 2, 0]), Statistics.of_mean([0, 0, 1])) == 4 / 8
