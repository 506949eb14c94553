import pytest

from deper_jax.data.text.nouns import NounFinder


@pytest.fixture(scope="module")
def finder():
    return NounFinder()


def test_nouns_are_lower_case_lemmas_in_order(finder):
    text = "Two women walk their dogs through Paris."
    assert finder.nouns([text, ""]) == {text: ("woman", "dog", "paris"), "": ()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A man is riding his bikke past some houses.", True),
        ("dog frisbee park trees", True),
        ("Een vrouw loopt met haar hond door het park.", False),
        ("Une femme promène son chien dans le parc.", False),
        ("一个女人在公园里遛狗", False),
    ],
)
def test_language(finder, text, expected):
    assert finder.can_read([text] * 10) == expected


def test_too_little_text_is_not_judged(finder):
    assert finder.can_read(["Een hond."])
    assert finder.can_read([""])
