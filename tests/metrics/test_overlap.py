"""The fast forms of BLEU and ROUGE-L, against pycocoevalcap's plain ones."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge

from deper_jax.metrics import bleu, rouge


def texts(fewest, most):
    return st.lists(st.sampled_from("abc"), min_size=fewest, max_size=most).map(" ".join)


@settings(max_examples=60)
@given(st.lists(texts(0, 9), min_size=2, max_size=6))
def test_each_text_against_all_the_others(people):
    for n, counts in enumerate(bleu.held_out_counts(people)):
        plain = cook_test(people[n], cook_refs(people[:n] + people[n + 1 :]), eff="closest")
        assert counts.tolist() == [*plain["correct"], *plain["guess"], plain["reflen"]]


@settings(max_examples=60)
@given(texts(1, 80), st.lists(texts(0, 80), min_size=1, max_size=3))
def test_rouge(text, references):
    expected = Rouge().calc_score([text], references)
    assert rouge.statistics([(text, tuple(references))]).total() == pytest.approx(expected)
