import dataclasses
import json
import math
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge

from deper_jax.data.tables.rows import read_table
from deper_jax.errors import DeperError
from deper_jax.metrics.predictions import read_predictions
from deper_jax.metrics.scorer import SCORES, Row, Scorer

pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="needs Java")

DESCRIPTIONS = {
    "park": (
        "A brown dog chases a ball across the lawn.",
        "Two children watch their puppy from a bench.",
        "Tall trees shade the path beside the pond.",
    ),
    "kitchen": (
        "A woman slices onions on a wooden board.",
        "Copper pans hang above the stove.",
        "The window lights up some bowls of fruit.",
    ),
}


def study(predict=lambda texts, n: texts[n]):
    return [
        Row(image=image, subject=f"s{n}", prediction=predict(texts, n), references=(text,))
        for image, texts in DESCRIPTIONS.items()
        for n, text in enumerate(texts)
    ]


def test_published_figures(scorer, real_data):
    folder = real_data / "formats" / "caption_scores"
    result = scorer.score(read_predictions(folder / "res.json", folder / "gts.json"))
    published = {"bleu4": 0.191, "meteor": 0.195, "rouge_l": 0.396, "cider": 0.600}
    assert {key: round(result[key], 3) for key in published} == published
    for key in published:
        low, high = result["intervals"][key]
        assert result[key] - 0.05 < low < result[key] < high < result[key] + 0.05


def test_rows_and_corpus_match_pycocoevalcap(scorer):
    random = np.random.default_rng(0)
    words = ["a", "the", "on", "dog", "dogs", "sofa", "couch", "runs", "running", "next to", "by"]

    def sentence():
        return " ".join(random.choice(words, random.integers(1, 12)))

    references = {n: [sentence() for _ in range(1 + n % 3)] for n in range(60)}
    predictions = {n: [sentence()] for n in references} | {0: [""], 1: references[1][:1]}
    rows = [
        Row(image=str(n), prediction=predictions[n][0], references=tuple(references[n]))
        for n in references
    ]
    bleus, bleus_by_row = Bleu().compute_score(references, predictions, verbose=0)
    expected = {
        "bleu4": (bleus[3], bleus_by_row[3]),
        "meteor": Meteor().compute_score(references, predictions),
        "rouge_l": Rouge().compute_score(references, predictions),
        "cider": Cider().compute_score(references, predictions),
    }
    result, by_row = scorer.score(rows), scorer.per_row(rows)
    assert [result[f"bleu{n}"] for n in (1, 2, 3, 4)] == pytest.approx(bleus, rel=1e-9)
    for key, (total, each) in expected.items():
        assert result[key] == pytest.approx(total, rel=1e-9)
        assert [row[key] for row in by_row] == pytest.approx(list(each), rel=1e-9, abs=0)


def test_perfect_predictions(scorer):
    result = scorer.score(study())
    for key in ("bleu1", "bleu4", "meteor", "rouge_l", "oss", "cls"):
        assert result[key] == pytest.approx(1)
    assert result["cider"] == pytest.approx(10)
    assert result["cls_chance"] == pytest.approx(1 / 3)
    assert list(result) == [*SCORES, "intervals", "reasons", "counts"]
    assert json.loads(json.dumps(result, allow_nan=False)) == result


def test_cls_by_hand(scorer):
    # Subject 0 hits. Subject 1 repeats subject 0 and misses. Subject 2 says nothing: a tie of 3.
    rows = study(lambda texts, n: texts[0] if n < 2 else "")
    rows.append(Row(image="alone", subject="s0", prediction="A cat.", references=("A cat.",)))
    assert [row["cls"] for row in scorer.per_row(rows)] == pytest.approx([1, 0, 1 / 3] * 2 + [None])
    result = scorer.score(rows)
    assert result["cls"] == pytest.approx(4 / 9)
    assert result["counts"] == {
        "rows": 7,
        "images": 3,
        "scenes": 3,
        "subjects": 3,
        "empty_predictions": 2,
    }


def test_released_cls_gives_cider_to_the_first_subject(no_java):
    with Scorer(cls="released") as scorer:
        assert scorer.score(study())["cls"] == pytest.approx((1 + 1 + 1 / 3) / 3)
        assert scorer.settings(study())["cls"] == "released"


def test_the_same_prediction_for_all_is_chance(scorer):
    result = scorer.score(study(lambda texts, n: "A dog beside the stove."))
    assert result["cls"] == pytest.approx(result["cls_chance"])


def test_human_consistency_by_hand(scorer):
    rows = [
        Row(image="a", subject="s0", prediction="", references=("one two three four five",)),
        Row(image="a", subject="s1", prediction="", references=("one two three four six",)),
        Row(image="b", subject="s0", prediction="", references=("no one else saw this",)),
    ]
    expected = (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    assert scorer.score(rows)["human_consistency"] == pytest.approx(expected)


def test_references_that_subjects_share_count_once_and_give_no_cls(scorer):
    rows = [dataclasses.replace(row, references=DESCRIPTIONS[row.image]) for row in study()]
    result = scorer.score(rows)
    assert result["human_consistency"] == pytest.approx(scorer.score(study())["human_consistency"])
    assert result["cls"] is None
    assert "their own reference" in result["reasons"]["cls"]


@settings(max_examples=8)
@given(
    st.lists(
        st.permutations(["dog", "sofa", "couch", "on"]).map(" ".join),
        min_size=2,
        max_size=9,
        unique=True,
    )
)
def test_identity(scorer, texts):
    rows = [
        Row(image=f"i{n // 3}", subject=f"s{n % 3}", prediction=text, references=(text,))
        for n, text in enumerate(texts)
    ]
    result = scorer.score(rows)
    for key in ("bleu4", "meteor", "rouge_l", "oss", "cls"):
        assert result[key] == pytest.approx(1)


sentences = st.lists(
    st.sampled_from(["a", "The", "dog", "dogs", "sofa", "couch", "sits", "on", "B.", ",", "|||"]),
    max_size=8,
).map(" ".join)


@settings(max_examples=8)
@given(st.lists(st.tuples(sentences, sentences), min_size=4, max_size=12), st.randoms())
def test_range_and_order_of_rows(scorer, texts, random):
    rows = [
        Row(image=f"i{n // 3}", subject=f"s{n % 3}", prediction=text, references=(reference,))
        for n, (text, reference) in enumerate(texts)
    ]
    result = scorer.score(rows)
    for key in SCORES:
        if result[key] is None:
            assert result["reasons"][key]
        else:
            assert 0 <= result[key] <= (10 if key == "cider" else 1) + 1e-9

    shuffled = random.sample(rows, len(rows))
    assert scorer.score(shuffled) == result
    by_row = dict(zip(rows, scorer.per_row(rows), strict=True))
    assert scorer.per_row(shuffled) == [by_row[row] for row in shuffled]

    renamed = [dataclasses.replace(row, subject=str(9 - int(row.subject[1]))) for row in rows]
    assert scorer.score(renamed)["cls"] == pytest.approx(result["cls"])


@pytest.mark.parametrize("odd", [*"\r\f\v\n\0\x85\u2028\u2029\ud83d", " ||| ", '<a b="|||">'])
def test_odd_characters_move_no_other_row(scorer, odd):
    rows = study(lambda texts, n: texts[n - 1] + texts[n])
    damaged = [dataclasses.replace(rows[0], prediction=f"A brown{odd}dog{odd}"), *rows[1:]]
    assert scorer.per_row(damaged)[1:] == scorer.per_row(rows)[1:]


def test_one_pair_has_no_cider(scorer):
    result = scorer.score(study()[:1])
    assert result["cider"] is None
    assert "two or more" in result["reasons"]["cider"]
    assert result["rouge_l"] == 1
    assert result["intervals"] == {}


def test_empty_predictions_score_zero_and_are_counted(scorer):
    result = scorer.score(study(lambda texts, n: ("", " \n", "...")[n]))
    assert result["counts"]["empty_predictions"] == 6
    assert [result[key] for key in ("bleu4", "meteor", "rouge_l", "cider", "oss")] == [0] * 5


def test_values_are_averaged_where_present(scorer):
    values = [{"nll": 1.0}, {"nll": 2.0, "own_wins": math.nan}, {}, {"nll": 6.0}, {}, {}]
    rows = [dataclasses.replace(row, values=v) for row, v in zip(study(), values, strict=True)]
    result = scorer.score(rows)
    assert (result["nll"], result["own_wins"]) == (3, None)
    assert result["intervals"]["nll"] == [1.5, 6]
    assert result["reasons"]["own_wins"].startswith("6 of 6 rows")


def test_swap_drop(scorer):
    own, swapped = study(), study(lambda texts, n: texts[n - 1])
    keys = ["bleu4", "meteor", "rouge_l", "cider", "oss"]
    expected = np.mean([1 - scorer.score(swapped)[key] / scorer.score(own)[key] for key in keys])
    details = scorer.swap_details(own, swapped)
    assert scorer.swap_details(own, swapped)["swap_drop"] == pytest.approx(expected)
    assert details["measures"] == keys
    assert details["interval"][0] < expected < details["interval"][1]
    assert scorer.swap_details(own, own)["swap_drop"] == 0
    assert scorer.swap_details(study(lambda texts, n: ""), own)["swap_drop"] is None


def test_comparison_admits_what_few_scenes_cannot_show(scorer):
    comparison = scorer.compare(study(), study(lambda texts, n: ""))
    assert comparison["scores"]["rouge_l"] == {
        "a": 1,
        "b": 0,
        "difference": 1,
        "interval": [1, 1],
        "p": 0.5,
    }
    assert "cannot fall below 0.5" in comparison["notes"][-1]
    assert {test["p"] for test in scorer.compare(study(), study())["scores"].values()} == {1}


def test_comparison_refuses_other_trials(scorer):
    with pytest.raises(DeperError, match=r"park \(s0\)"):
        scorer.compare(study(), study()[1:])


def test_settings_hold_nothing_of_the_run(scorer):
    assert scorer.settings(study()) == scorer.settings(study()[:1])
    assert scorer.settings(study())["cls_measures"] == ["bleu4", "meteor", "rouge_l", "cider"]


def test_dutch_has_no_oss(scorer, real_data):
    table = read_table(real_data / "didec" / "descriptions.csv", ["description"])
    texts = [row["description"] for row in table][:20]
    rows = [Row(image=str(n), prediction=t, references=(t,)) for n, t in enumerate(texts)]
    result = scorer.score(rows)
    assert result["oss"] is None
    assert "not in the language" in result["reasons"]["oss"]
    assert result["rouge_l"] == 1
