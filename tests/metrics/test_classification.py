import numpy as np
import pytest

from deper_jax.metrics.classification import chance, paper_hits, released_hits
from deper_jax.metrics.rows import Row

# A row for each prediction, and a column for each reference.
SCORES = np.array([[0.5, 0.5, 0.1], [0.9, 0.6, 0.3], [0.0, 0.1, 0.3]])
OWN = np.eye(3, dtype=bool)


def test_predictions_rank_references_and_share_ties():
    assert paper_hits(SCORES, OWN).tolist() == [0.5, 0, 1]


def test_released_references_rank_predictions_and_the_first_wins():
    assert released_hits(SCORES, OWN).tolist() == [0, 1, 0]


def test_tiny_scores_rank_and_rounding_does_not():
    scores = np.array([[2e-13, 1e-13], [0.1 + 0.2, 0.3]])
    assert paper_hits(scores, OWN[:2, :2]).tolist() == [1, 0.5]


def test_chance_follows_each_image():
    trials = ["a1", "a2", "b1", "b2", "b3", "c1"]
    rows = [Row(image=i, subject=s, prediction="", references=("x",)) for i, s in trials]
    assert chance(rows) == pytest.approx([1 / 2] * 2 + [1 / 3] * 3 + [np.nan], nan_ok=True)
