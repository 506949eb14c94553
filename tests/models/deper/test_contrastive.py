import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deper_jax.models.deper.contrastive import MemoryBank, contrastive_loss


def test_algorithm_1_by_hand():
    z, subjects = np.array([[2.0, 0], [0, 3], [-1, 0]]), np.array([0, 0, 1])
    bank = MemoryBank.empty(8, 2, 2).add(z, subjects)
    # At temperature 1 the cosines are (1, 0, -1), (0, 1, 0) and (-1, 0, 1).
    outer, inner = math.log(math.e + 1 + 1 / math.e), math.log(math.e + 2)
    expected = ((outer - 0.5) + (inner - 0.5) + (outer - 1)) / 3
    assert contrastive_loss(z, subjects, bank, 1.0) == pytest.approx(expected, rel=1e-5)


@settings(max_examples=20)
@given(st.lists(st.lists(st.integers(-1, 3), min_size=5, max_size=5), min_size=1, max_size=4))
def test_the_bank_is_a_queue_that_also_keeps_each_subjects_latest(batches):
    random, bank, history = np.random.default_rng(0), MemoryBank.empty(4, 4, 3), []
    for subjects in batches:
        z = random.normal(size=(5, 3))
        bank = bank.add(z, np.array(subjects))
        history += [(s, v / np.linalg.norm(v)) for s, v in zip(subjects, z, strict=True) if s >= 0]
    queue = history[-4:]
    expected = queue + [(s, v) for s, v in dict(history).items() if s not in dict(queue)]

    def listed(entries):
        return sorted((int(s), *map(float, v)) for s, v in entries if s >= 0)

    vectors, subjects = bank.entries()
    got = listed(zip(subjects, vectors, strict=True))
    np.testing.assert_allclose(got, listed(expected), atol=1e-6)
