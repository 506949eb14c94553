import numpy as np
import pytest
import transformers

from deper_jax.prepare.annotators.grounder import Grounder
from tests.pictures import picture
from tests.tiny_annotators import save_grounding_dino


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_grounding_dino(tmp_path_factory.mktemp("grounding"))


@pytest.fixture(scope="module")
def grounder(folder):
    return Grounder.load(folder)


@pytest.mark.parametrize("size", [(90, 60), (100, 200)])
def test_boxes_equal_those_of_the_librarys_processor(folder, grounder, size):
    processor = transformers.GroundingDinoProcessor(
        transformers.GroundingDinoImageProcessorPil.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    model = transformers.GroundingDinoForObjectDetection.from_pretrained(folder)
    inputs = processor(picture(*size), ["dog", "ox", "lamp"], return_tensors="pt")
    output = model.requires_grad_(False)(**inputs)
    (found,) = processor.post_process_grounded_object_detection(output, threshold=-1)
    by_token = output.logits[0].sigmoid()  # [CLS] d o g . o x . l a m p . [SEP]
    expected = [by_token[:, start:end].mean(1).max(0) for start, end in [(1, 4), (5, 7), (8, 12)]]

    _, (boxes, scores) = grounder.locate(picture(*size), [["cat"], ["dog", "ox", "lamp"]])
    np.testing.assert_allclose(scores, [best.values for best in expected], atol=1e-4)
    rows = [int(best.indices) for best in expected]
    np.testing.assert_allclose(boxes, found["boxes"][rows].clip(0, 1), atol=1e-4)
    assert 0 < scores.min() < scores.max() < 1


def test_a_list_too_long_for_one_prompt_is_split(grounder):
    first, second = ["elephants", "trombones", "umbrellas"], ["a" * 90, "ox"]
    whole, *parts = grounder.locate(picture(60, 40), [first + second, first, second])
    for field, pieces in zip(whole, zip(*parts, strict=True), strict=True):
        np.testing.assert_array_equal(field, np.concatenate(pieces))


def test_punctuation_and_control_words_stay_within_their_label(grounder):
    ((tokens, spans),) = grounder._prompts(["u.s.", "[SEP]", "?"])
    assert len(spans) == tokens.count(1012) == 3
    assert tokens.count(102) == 1
    assert all(tokens[span] for span in spans)


@pytest.mark.parametrize("size", [(1, 1), (5000, 10)])
def test_any_shape_of_picture_is_read(grounder, size):
    (boxes, _), (none, _) = grounder.locate(picture(*size), [["dog"], []])
    assert (boxes.shape, none.shape) == ((1, 4), (0, 4))
    assert ((boxes >= 0) & (boxes <= 1)).all()
