import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deper_jax.data.text.endings import LOOKAHEAD, cut_back


@pytest.mark.parametrize(
    "marked",
    [
        "A dog runs. It is wet!| Behind it, a man is wal",
        "A dog runs. It is wet.|",
        "a dog runs. it is wet.| behind it a",
        "A dog runs on a beach, wet and happy|, while a man",
        "A dog runs on a beach| — and a man walks",
        "A dog runs| on the bea",
        "A dog| and the",
        "A dog| next to a large, red ",
        "A man stands| in front of the ",
        "A large, red bus drives| down",
        "In this image, a man rides| a hor",
        "There is| a",
        "A picture|",
        "The|",
        # Numbers and abbreviations
        "A sign.| It shows 3.50 euros and 1,000 points at 10:30 in",
        "A sign.| It shows 3.",
        "The price is 3.50 for 1,000 nails| at 10:",
        "It was built in 1990.| A",
        "A street.| Dr. Lee and J. K. Smith pass St. Mary's at 9 a.m. on a U.S. hol",
        "A desk with pens etc. and paper| on it",
        "A photo| of Mr. Le",
        "It is the dog's.| A",
        "Three things:\n1. A dog|\n2. A c",
        # Quotes and brackets
        'A sign says "Stop."| A car',
        'A road.| A sign says "Stop!" in red let',
        'A road.| A sign says "Stop. Go back',
        "A road.| A sign says 'Don't stop. Go on",
        "A shop sign| (red, with a bell",
        "Il dit « Bonjour. »| Puis il",
        "A 12\" pizza, the boys' lunch.| It is",
        '"A dog runs.| It is',
        # Other scripts
        "一只狗在跑。|它很湿，后面有一个",
        "一只狗在跑|，后面有一个",
        "一只狗在海滩上跑|\ufffd",
        "一只棕色|的",
        "看板に「止まれ。」|と書い",
        "एक कुत्ता दौड़ रहा है।| वह गी",
        "Een hond loopt| en de ",
    ],
)
def test_a_text_that_broke_off_ends_at_the_bar(marked):
    assert cut_back(marked.replace("|", "")) == marked.partition("|")[0]


@pytest.mark.parametrize(
    ("text", "limit", "expected"),
    [
        ("A dog runs. It is wet.", 11, "A dog runs."),
        ("A dog runs. It is wet.", 21, "A dog runs."),
        ("A dog runs, wet and happy.", 10, "A dog runs"),
        ("A dog runs fast.", 10, "A dog runs"),
        ("A dog runs. It is wet.", 10, "A dog runs"),
        ("A dog runs fast.", 9, "A dog"),
        ("It costs 3.50 euros.", 11, "It costs"),
        ("Supercalifragilistic.", 5, "Super"),
        ("cafe\u0301s", 4, "caf"),
        ("สุนัขวิ่งบนหาด", 7, "สุนัข"),
        ("🐕👩\u200d🚀🐕", 3, "🐕"),
    ],
)
def test_what_follows_a_limit_shows_whether_a_word_is_whole(text, limit, expected):
    assert cut_back(text, limit) == expected


@settings(max_examples=150)
@given(st.text() | st.text("ab A3.,!\"'(“” \n\xa0狗。\u0301\ufffd"), st.none() | st.integers(1, 30))
def test_any_text_gives_a_start_of_itself_within_the_limit(text, limit):
    text = text.strip()
    cut = cut_back(text, limit)
    assert text.startswith(cut) and cut == cut.strip() and bool(cut) == bool(text)
    if limit:
        assert len(cut) <= limit and cut == cut_back(text[: limit + LOOKAHEAD], limit)


_FILLERS = [
    "and",
    "the",
    "of a",
    "with",
    "dog",
    "3.50",
    "1,000",
    "Dr. Lee",
    "e.g. cats",
    '"Go, go"',
]
_CLAUSES = st.lists(st.sampled_from(_FILLERS), max_size=4).map(lambda w: " ".join([*w, "cats"]))
_SENTENCES = st.lists(_CLAUSES, min_size=1, max_size=3).map(lambda c: f"Dogs {', '.join(c)}.")


@settings(max_examples=150)
@given(st.lists(_SENTENCES, min_size=1, max_size=3), st.data())
def test_sentences_come_before_clauses_and_clauses_before_words(sentences, data):
    text = " ".join(sentences)
    limit = data.draw(st.integers(4, len(text)))
    cut = cut_back(text, limit)
    ends = [
        [m.start() + 4 + (mark == ".") for m in re.finditer(f"cats[{mark}]", text)] for mark in ".,"
    ]
    if fitting := next(filter(None, ([e for e in kind if e <= limit] for kind in ends)), None):
        assert cut == text[: fitting[-1]]
    else:
        assert text[len(cut)] in " ." and cut.count('"') % 2 == 0
        assert cut.split()[-1] not in ("and", "the", "of", "a", "with", "Dr.", "e.g.")
