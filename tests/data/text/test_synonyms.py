import pytest

from deper_jax.data.text.synonyms import are_synonyms, lemma_names


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("sofa", "couch", True),
        ("sofas", "couch", True),
        ("children", "kid", True),
        ("dog", "sofa", False),
        ("qzx", "qzx", False),
    ],
)
def test_synonyms(first, second, expected):
    assert are_synonyms(first, second) == are_synonyms(second, first) == expected


def test_lemma_names():
    assert lemma_names("sofa") == {"sofa", "couch", "lounge"}
