import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.metrics.oss import object_sequence_score
from deper_jax.metrics.scorer import Row


@pytest.mark.parametrize(
    ("predicted", "reference", "expected"),
    [
        ("dog ball", "dog ball", 1),
        ("dog ball", "ball dog", 1 / 2),
        ("dog", "tree dog ball", 1 / 3),
        ("painting", "paint", 0.8),
        ("sofa", "couch", 0.7),
        ("dog sofa painting", "dog lamp couch paint", (1 + 0.7 + 0.8) / 4),
        ("sofa painting dog", "dog couch paint", (0.7 + 0.8) / 3),
        ("sofa dog", "dog couch", 1 / 2),
        ("", "", 1),
        ("", "dog", 0),
    ],
)
def test_by_hand(predicted, reference, expected):
    assert object_sequence_score(predicted.split(), reference.split()) == pytest.approx(expected)


nouns = st.lists(st.sampled_from(["dog", "sofa", "couch", "paint", "painting", "tree"]), max_size=8)


@given(nouns, nouns)
def test_range_identity_and_symmetry(first, second):
    score = object_sequence_score(first, second)
    assert 0 <= score <= 1
    assert (score == 1) == (first == second)
    assert score == pytest.approx(object_sequence_score(second, first))


def test_sentences_against_several_references(scorer):
    references = ("A dog sleeps on a couch near a window.", "It is raining.")
    row = Row(image="a", prediction="Two dogs lie on the sofa.", references=references)
    assert scorer.score([row])["oss"] == pytest.approx(((1 + 0.7) / 3 + 0) / 2)
