import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.data.text.loops import before_loop


@pytest.mark.parametrize(
    ("text", "ended"),
    [
        ("A horse jumps a hurdle. A horse jumps a hurdle.", "A horse jumps a hurdle."),
        ("A dog runs. It is wet. it is wet. It is", "A dog runs. It is wet."),
        ("A dog runs. It is wet. A dog runs. It is wet. A", "A dog runs. It is wet."),
        ("a man with a hat and a hat and a hat and", "a man with a hat"),
        ("red car, blue sky, blue sky, blue sky, blue", "red car, blue sky"),
    ],
)
def test_a_loop_is_said_once(text, ended):
    assert before_loop(text) == ended


@pytest.mark.parametrize(
    "text",
    [
        "",
        "A sign says New York, New York.",
        "a very, very, very long train",
        "There is a man on a bench. There is a man on a horse, and",
    ],
)
def test_a_text_without_one_is_left_alone(text):
    assert before_loop(text) == text


@given(st.lists(st.sampled_from(["dog", "cat.", "the", "red,", "and", "\n", "猫"]), max_size=30))
def test_only_the_end_is_lost_and_no_loop_is_left(words):
    text = " ".join(["Look", *words])
    ended = before_loop(text)
    assert ended and text.startswith(ended) and before_loop(ended) == ended


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "A man in a red coat walks a dog by the lake. It is cold and grey. "
            "A man in a red coat walks a dog by th",
            "A man in a red coat walks a dog by the lake. It is cold and grey.",
        ),
        ("一只猫" + "坐在桌上" * 8 + "坐在", "一只猫坐在桌上"),
        ("There is a cat on a mat in the hall. There is a cat on a", None),
    ],
)
def test_a_text_that_broke_off_in_a_repetition_ends_before_it(text, expected):
    assert before_loop(text, broke_off=True) == (expected or text)
    assert before_loop(text) == text
