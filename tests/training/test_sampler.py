import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.training.sampler import PADDING, BatchSampler

IMAGES = st.lists(st.sampled_from("abcde"), min_size=1, max_size=40)
SIZES = st.integers(1, 8)


def plan(images, batch, per_image, seed=0):
    return BatchSampler(
        range(100, 100 + len(images)), images, batch=batch, per_image=per_image, seed=[seed]
    )


@given(IMAGES, SIZES, SIZES)
def test_a_group_holds_different_trials_of_one_image(images, batch, per_image):
    planned = plan(images, batch, per_image)
    for index in range(6):
        assert planned[index].shape == planned.shape and planned[index].size <= batch
        for group in planned[index]:
            rows = group[group != PADDING] - 100
            assert group[0] != PADDING and len(set(rows)) == len(rows)
            assert len({images[row] for row in rows}) == 1


@given(IMAGES, SIZES, SIZES)
def test_validation_meets_each_row_once(images, batch, per_image):
    batches = np.array(list(plan(images, batch, per_image).each_once()))
    assert sorted(batches[batches != PADDING] - 100) == list(range(len(images)))
    assert (batches[:, 0, 0] != PADDING).all()


def test_a_batch_depends_on_the_seed_and_its_number_alone():
    images = list("abc") * 5
    forwards, backwards, other = (plan(images, 4, 2, seed) for seed in (0, 0, 1))
    batches = [forwards[index] for index in range(20)]
    np.testing.assert_array_equal(batches[::-1], [backwards[i] for i in reversed(range(20))])
    assert not np.array_equal(batches, [other[index] for index in range(20)])


def test_an_epoch_of_single_trials_meets_each_once():
    planned = plan(list("aabbbc"), 2, 1)
    assert planned.batches_per_epoch == 3
    assert sorted(np.ravel([planned[index] for index in (3, 4, 5)])) == list(range(100, 106))


def test_trials_that_an_epoch_leaves_out_come_in_another():
    planned = plan(list("a" * 5), 4, 4)
    assert set(np.ravel([planned[index] for index in range(10)])) == set(range(100, 105))


def test_where_images_have_one_trial_each_a_batch_has_more_images():
    assert plan(list("abcde"), 12, 12).shape == (12, 1)
