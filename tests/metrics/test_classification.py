import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deper_jax.metrics import bleu, rouge
from deper_jax.metrics.classification import chance, hits, paper_hits, released_hits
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


def contest(entries):
    rows = [Row(image="a", subject=str(s), prediction=p, references=(r,)) for s, p, r in entries]
    return rows, [(row.prediction, row.references) for row in rows]


texts = st.lists(st.sampled_from("abc"), max_size=5).map(" ".join)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 9), texts, texts), max_size=14), st.booleans())
def test_stopping_early_gives_the_hits_of_all_pairs(entries, released):
    rows, pairs = contest([*entries, (0, "a b", "a"), (1, "a b", "b a")])
    own = np.array([[a.subject == b.subject for b in rows] for a in rows])
    for measure in (bleu.statistics, rouge.statistics):
        crossed = [(text, references) for text, _ in pairs for _, references in pairs]
        scores = np.nan_to_num(measure(crossed).per_row()).reshape(own.shape)
        expected = (released_hits if released else paper_hits)(scores, own)
        assert hits(rows, pairs, measure, released=released).tolist() == expected.tolist()


def test_a_miss_meets_few_rivals():
    rows, pairs = contest([(n, f"word{n + 1}", f"word{n % 100 or 100}") for n in range(100)])
    asked = []
    assert not hits(rows, pairs, lambda each: asked.extend(each) or rouge.statistics(each)).any()
    assert len(asked) == 300
