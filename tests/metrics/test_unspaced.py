import math

import pytest

from deper_jax.metrics.scorer import Row, Scorer
from deper_jax.metrics.unspaced import need_splitting


def row(prediction, reference, image="a"):
    return Row(image=image, prediction=prediction, references=(reference,))


@pytest.mark.parametrize(
    ("prediction", "reference", "shared", "length"),
    [
        ("小猫在睡觉。", "小黑猫在睡觉！", 5, 6),
        ("小猫在睡觉", "小 黑猫 在 睡觉", 5, 6),
        ("３匹のＴＶねこ", "3匹の、黒いtvねこ", 6, 8),
        ("スーパー", "スーパーだ", 4, 5),
        ("แมวนั่ง", "แมวสีขาวนั่ง", 5, 9),
        ("ကြောင်", "ကြောင်နက်", 2, 4),
        ("𠮷野家", "𠮷野家の", 3, 4),
    ],
)
def test_scripts_without_spaces_are_scored_by_character(
    no_java, prediction, reference, shared, length
):
    """Each prediction is `shared` of its reference's `length` characters, so only brevity costs."""
    rows = [row(prediction, reference)]
    with Scorer(language="none") as scorer:
        result = scorer.score(rows)
        assert result["bleu1"] == pytest.approx(math.exp(1 - length / shared))
        assert "by character" in result["reasons"]["characters"]
        assert scorer.settings(rows)["tokenizer"].endswith("by character")


def test_words_that_are_spaced_or_only_quoted_are_left_whole():
    assert not need_splitting([row("小猫 在 睡觉", "黑猫 在 睡觉"), row("沙发", "红色 沙发")])
    assert not need_splitting([row("一只小狗在路上奔跑", "A sign on the door says 出口.")])
    assert not need_splitting([row("고양이가 잔다", "검은 고양이가 잔다")])


def test_with_every_tool(scorer):
    texts = "ឆ្មាខ្មៅដេកលើកៅអី។", "ឆ្កែរត់លើឆ្នេរខ្សាច់។"
    result = scorer.score([row(text, text, image=text) for text in texts])
    assert (result["bleu4"], result["rouge_l"], result["cider"]) == pytest.approx((1, 1, 10))
    assert result["meteor"] in (None, pytest.approx(1))
    assert result["oss"] is None
    assert "not in the language" in result["reasons"]["oss"]


def test_references_without_words_give_no_scores(scorer):
    result = scorer.score([row("A dog.", "..."), row("A cat.", "?", image="b")])
    assert result["bleu1"] is result["rouge_l"] is result["oss"] is None
    assert "no words" in result["reasons"]["rouge_l"]
