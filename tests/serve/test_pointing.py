import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.data.collection.records import Box, Narration, Word
from deper_jax.serve.study.dictation import timed_words
from deper_jax.serve.study.pointing import corrected_boxes, pointed_boxes

SAID = "I see a mouse and a tree."
WORDS = [Word(text, second, second + 0.9) for second, text in enumerate(SAID.split())]


def boxes_of(finder, description=SAID, mode="voice", words=WORDS, **pointing):
    narration = Narration("ann", "", description, mode, words, **pointing)
    return {box.label: box for _, box in pointed_boxes(narration, finder)}


def resting(*xs):
    """A trace that is at each x for one second."""
    return [[(x, 0.5, second + half) for second, x in enumerate(xs) for half in (0, 0.5)]]


@pytest.mark.parametrize(
    ("corrected", "expected"),
    [
        (SAID, {"mouse": (0.3, 0.35), "tree": (0.6, 0.65)}),
        ("I see a house and a tree!", {"house": (0.3, 0.35), "tree": (0.6, 0.65)}),
        ("I see a big house and a tree.", {"house": (0.3, 0.35), "tree": (0.6, 0.65)}),
        (f"{SAID} There is a car.", {"mouse": (0.3, 0.35), "tree": (0.6, 0.65)}),
        ("A tree.", {"tree": (0.6, 0.65)}),
        ("I see a car and a tree.", {"tree": (0.6, 0.65)}),
        ("Two dogs chase one ball on grass.", {}),
        ("The house stands behind the street.", {}),
    ],
)
def test_only_words_that_were_said_or_misheard_get_boxes(finder, corrected, expected):
    boxes = boxes_of(finder, corrected, trace=[[(half / 20, 0.5, half / 2) for half in range(14)]])
    assert {label: (box.x0, box.x1) for label, box in boxes.items()} == expected


@pytest.mark.parametrize(
    ("mode", "trace", "labels"),
    [
        ("voice", resting(*[0.5] * 7), []),
        ("voice", resting(0.1, 0.1, *[0.5] * 5), ["mouse"]),
        ("voice", resting(*[0.5] * 5, 0.9, 0.9), ["tree"]),
        ("voice", resting(0.5, 0.505, 0.5, 0.505, 0.5, 0.505, 0.5), []),
        ("voice", [resting(*[0.5] * 7)[0][10:]], ["tree"]),  # A finger comes down at 5 seconds.
        ("keyboard", resting(0.1, 0.1, *[0.5] * 5), []),
        ("keyboard", [[(0.1, 0.5, 3.1), (0.3, 0.6, 3.8), (0.3, 0.6, 6.5)]], ["mouse"]),
    ],
)
def test_a_pointer_that_only_lies_there_makes_no_box(finder, mode, trace, labels):
    assert list(boxes_of(finder, mode=mode, trace=trace)) == labels


def test_a_mark_goes_to_the_next_noun_alone(finder):
    marks = [(0, 0, 1, 1, 0.1), (0.1, 0.2, 0.3, 0.4, 0.5), (0.5, 0.5, 0.6, 0.6, 8)]
    assert boxes_of(finder, marks=marks) == {"mouse": Box(0.1, 0.2, 0.3, 0.4, 0.9, "mouse")}
    assert boxes_of(finder, marks=marks, removed=[3]) == {}


@given(st.tuples(*[st.floats(0, 1)] * 4), st.floats(0, 200))
def test_every_box_has_an_area_and_is_one_that_a_study_takes(finder, corners, seconds):
    words, marks = [Word("house", 0, seconds)], [(*corners, 0)]
    (box,) = boxes_of(finder, "The house", "keyboard", words, marks=marks).values()
    assert 0 <= box.x0 < box.x1 - 0.019 and 0 <= box.y0 < box.y1 - 0.019
    assert max(box.x1, box.y1) <= 1 and box.duration == pytest.approx(min(seconds, 30), abs=1e-6)


def test_a_correction_keeps_the_boxes_of_what_is_still_named(finder):
    boxes = [Box(0, 0, 1, 1, 1, label) for label in ("hose", "tree", "car")]
    kept = corrected_boxes(boxes, "A house, a dog and a Tree.", finder)
    assert [box.label for box in kept] == ["house", "tree"]


def test_a_spoken_word_takes_in_neither_a_pause_nor_its_neighbours():
    levels = np.full(250, 0.001)
    levels[10:30] = levels[100:130] = levels[200:240] = 0.2
    heard = [("house", 0, 4.9), ("tree", 2.1, 2.5), ("car", 2.5, None), ("late", 9, 9)]
    found = [(word.start, word.end) for word in timed_words(heard, levels)]
    assert found == [(0.2, 0.6), (2.1, 2.5), (4, 4.8), (4.98, 5)]
