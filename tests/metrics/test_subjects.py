import numpy as np
import pytest

from deper_jax.metrics.subjects import nearest, subject_f1


def test_macro_f1_by_hand():
    # a: precision 2/3 and recall 2/3. b: precision 1 and recall 1/2. c: nothing right.
    f1 = subject_f1(list("aaabbc"), list("aacbax")).total()
    assert f1 == pytest.approx((2 / 3 + 2 / 3 + 0) / 3)


def test_nearest_goes_by_angle_and_not_by_length():
    known = np.array([[100.0, 100], [0.1, 0], [0, 0]])
    assert nearest(np.array([[5.0, 1], [1, 5]]), known).tolist() == [1, 0]
