import numpy as np
import pytest

from deper_jax import DeperError
from deper_jax.data.text.glove import label_vectors
from deper_jax.data.text.vocabulary import UNKNOWN, Vocabulary, words_of


def test_words_seen_five_times_or_more_are_kept():
    vocabulary = Vocabulary.of(["four five six"] * 4 + ["Five, six!", "six"], min_count=5)
    assert vocabulary.words == ["six", "five"]
    assert vocabulary.encode("four five") == [UNKNOWN, 3]
    assert Vocabulary(vocabulary.words).decode([2, 3]) == "six five"
    np.testing.assert_allclose(
        np.exp(vocabulary.log_frequencies(["six six"])) * 7, [2, 1, 3, 1], 1e-6
    )


def test_text_stays_text():
    assert words_of("A man's <unk> t-shirt") == ["a", "mans", "unk", "t", "shirt"]
    assert words_of("Twee café’s, एक बिल्ली।") == ["twee", "cafés", "एक", "बिल्ली"]


def test_a_label_gets_the_mean_of_its_words(tmp_path, caplog):
    (tmp_path / "glove.txt").write_text("3 2\ndog 1 2\ndog x@y.z 9 9\r\nhot 3 -2\n\n. . . 0 0\n")
    vectors = label_vectors(tmp_path / "glove.txt", ["Hot dog,frank", "dog", "yak"])
    np.testing.assert_array_equal(vectors, [[2, 0], [1, 2], [0, 0]])
    assert "yak" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [("dog 1 2\ncat 1", "line 2"), ("dog 1,5 2,5", "line 1"), ("PK\x03\x04", "none of the labels")],
)
def test_a_damaged_glove_file_is_named(text, message, tmp_path):
    (tmp_path / "glove.txt").write_text(text)
    with pytest.raises(DeperError, match=message):
        label_vectors(tmp_path / "glove.txt", ["dog", "cat"])
