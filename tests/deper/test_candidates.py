import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.data.text.wording import TextFrame, Wording
from deper_jax.deper.candidates import Candidate, best_of
from deper_jax.models.vlm.generation import Reply

ASKING = TextFrame(opening="do you have", article="a", closing="?", case="lower", words=5)


def candidate(text, frame=None, certainty=-1.0, truncated=False):
    return Candidate(Reply([], text, truncated, [certainty]), frame)


def best(*candidates, wording=None, fits=None, chance_of=lambda _: 1.0):
    return best_of(candidates, wording, fits, chance_of).text


def test_a_thing_that_is_in_doubt_loses_against_the_majority_and_no_loser_is_checked():
    asked = []

    def chance_of(names):
        asked.append(names)
        return 0.05 if "train" in names else 0.99

    texts = {"two trains": -1, "a white train": -2, "a white bus": -3, "a white van": -4}
    candidates = (candidate(text, certainty=certainty) for text, certainty in texts.items())
    assert best(*candidates, chance_of=chance_of) == "a white bus"
    assert asked == [{"train"}, {"train"}, {"bus"}]


def test_an_object_that_one_candidate_alone_names_loses():
    texts = ["a dog on a surfboard", "a dog on a beach", "the beach and a dog", "a beach dog"]
    assert "surfboard" not in best(*map(candidate, texts))


def test_of_equals_the_likelier_one_wins():
    assert best(candidate("a cat", certainty=-2), candidate("a dog", certainty=-1)) == "a dog"


@pytest.mark.parametrize(
    "broken",
    [
        candidate("a dog -1 of 2", certainty=0),
        candidate("1. a dog", certainty=0),
        candidate("a dog dog", certainty=0),
        candidate("a dog on a mat, a dog on a mat, a dog on a mat", certainty=0),
        candidate("a dog on", certainty=0, truncated=True),
        candidate("it is a", certainty=0),
    ],
)
def test_a_whole_text_beats_a_likelier_broken_one(broken):
    assert best(broken, candidate("a dog", certainty=-9)) == "a dog"


@pytest.mark.parametrize("text", ["a dog -1 of 2", "1. a dog", "a dog\n2. a cat", "**a dog**"])
def test_where_all_are_broken_the_scrap_is_taken_off(text):
    assert best(candidate(text)) == "a dog"


def test_a_text_that_fits_the_limit_beats_one_that_would_be_cut():
    assert best(candidate("a dog on a beach", certainty=0), candidate("a dog"), fits=9) == "a dog"


def test_a_persons_length_and_small_words_count_and_their_frame_is_kept():
    wording = Wording((ASKING,), {"a": 3, "with": 2})
    texts = ["a man", "a man in the hat", "a man with a hat", "a man with a hat and a hat stand"]
    found = best(*(candidate(f"do you have {text}.", ASKING) for text in texts), wording=wording)
    assert found == "do you have a man with a hat?"


def test_a_remark_that_names_nothing_does_not_win_by_being_beyond_doubt():
    texts = ["lol", "a laptop on a desk", "a laptop"]
    assert "laptop" in best(*map(candidate, texts), chance_of=lambda names: 0.5 if names else 1)


def test_a_mark_straight_after_the_opening_is_dropped():
    assert best(candidate("do you have? A dog", ASKING)) == "do you have a dog?"


def test_a_text_that_broke_off_gets_no_closing():
    assert best(candidate("do you have a man in", ASKING, truncated=True)) == "do you have a man in"


def test_a_reply_whose_loop_was_cut_comes_last():
    looped = Candidate(Reply([], "a man on a horse", False, [0], looped=True), None)
    assert best(looped, candidate("a horse", certainty=-9)) == "a horse"


@pytest.mark.parametrize(
    ("examples", "reply", "expected"),
    [
        (["A dog."], "A bus with the number 42.", "A bus with the number 42."),
        (["A dog."], "A picture of a dog hangs there.", "A picture of a dog hangs there."),
        (["A dog."], "There is a cat.", "A cat."),
        (["A dog."], 'A sign that says "Stop."', 'A sign that says "Stop."'),
        (["A dog."], "一只猫在沙发上。", "一只猫在沙发上。"),
        (["I see dogs playing.", "I see snow."], "I see a man.", "I see a man."),
        (["There are old coins."], "There are a man and a dog.", "There is a man and a dog."),
        (["Do you have a dog?"], "Do you have a cat. It is black.", "Do you have a cat?"),
        (["A dog.", "The kitchen.", "Hello Kitty doll on a bed."], "A cat.", "A cat."),
        (["Ein Hund auf der Wiese.", "Die Katze ist da."], "An der Wand.", "An der Wand."),
    ],
)
def test_a_frame_leaves_the_sense_and_the_grammar_alone(examples, reply, expected):
    wording = Wording.of(examples)
    assert best(candidate(reply, wording.usual()[0]), wording=wording) == expected


PIECES = [*"'’\"“.,!?:-()*\n 1é猫", " a ", "I see ", "There are ", "dog", "dogs' ", " lol", "The "]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(st.lists(TEXTS.filter(str.strip), min_size=1, max_size=3), TEXTS)
def test_whatever_the_examples_and_the_other_reply_a_whole_text_keeps_its_subject(examples, other):
    wording = Wording.of(examples)
    frame = wording.usual()[0]
    replies = candidate(other, frame, truncated=True), candidate(f"{frame.start} red fox", frame)
    assert "red fox" in best(*replies, wording=wording).lower()
