import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import transformers
from safetensors.numpy import load_file, save_file

from deper_jax.data.study.attention import overlap
from deper_jax.errors import DeperError
from deper_jax.prepare.annotators.detector import Detector
from tests.pictures import picture
from tests.tiny_annotators import save_owlvit

LABELS = ["dog", "traffic light", "cup"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_owlvit(tmp_path_factory.mktemp("owlvit"))


@pytest.fixture(scope="module")
def detector(folder):
    return Detector.load(folder)


def test_candidates_equal_the_librarys_own_pass(folder, detector):
    image = picture(90, 50)
    processor = transformers.OwlViTImageProcessorPil.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompts = [f"a photo of a {label}" for label in LABELS]
    expected = transformers.OwlViTForObjectDetection.from_pretrained(folder).requires_grad_(False)(
        **processor(image, return_tensors="pt"),
        **tokenizer(prompts, padding="max_length", max_length=32, return_tensors="pt"),
    )
    (found,) = processor.post_process_object_detection(expected, -1, [(1, 1)])

    detector.candidates(image, ["zebra", "cup"])  # Some queries are then known, in another order.
    boxes, scores = detector.candidates(image, LABELS)
    np.testing.assert_allclose(boxes, found["boxes"].clip(0, 1), atol=1e-4)
    np.testing.assert_allclose(scores, expected.logits[0].sigmoid(), atol=1e-4)


def test_detections_are_the_best_distinct_candidates(detector):
    image = picture(90, 50)
    boxes, scores = detector.candidates(image, LABELS)
    threshold = np.sort(scores.max(axis=1))[4]
    found = detector.detect(image, LABELS, threshold=threshold, limit=100)

    assert 3 < len(found.boxes) <= 12
    assert found.scores[0] == scores.max()
    assert found.scores.min() >= threshold
    assert (np.diff(found.scores) <= 0).all()
    assert np.triu(overlap(found.boxes[:, None], found.boxes), 1).max() <= 0.5
    for box, label, score in zip(*found, strict=True):
        assert scores[(boxes == box).all(axis=1), label] == score
    first = detector.detect(image, LABELS, threshold=threshold, limit=3)
    np.testing.assert_array_equal(first.boxes, found.boxes[:3])


@pytest.mark.parametrize(("labels", "threshold"), [([], 0), (["long " * 50], 1.1)])
def test_nothing_found_is_empty(detector, labels, threshold):
    found = detector.detect(picture(1, 1), labels, threshold=threshold)
    assert [field.shape for field in found] == [(0, 4), (0,), (0,)]


def test_identity_follows_the_weights_and_not_the_folder(folder, detector, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert Detector.load(copy).identity == json.loads(json.dumps(detector.identity))
    tensors = load_file(copy / "model.safetensors")
    tensors["layer_norm.bias"] += 1
    save_file(tensors, copy / "model.safetensors")
    assert Detector.load(copy).identity != detector.identity


def test_a_wrong_or_partial_model_is_refused(folder, tiny_dinov2, tmp_path):
    with pytest.raises(DeperError, match="type dinov2, not owlvit"):
        Detector.load(tiny_dinov2)
    copy = shutil.copytree(folder, tmp_path / "copy")
    (copy / "tokenizer.json").unlink()
    with pytest.raises(DeperError, match="lacks its tokenizer"):
        Detector.load(copy)
    tensors = load_file(folder / "model.safetensors")
    del tensors["box_head.dense0.bias"]
    save_file(tensors, copy / "model.safetensors")
    with pytest.raises(DeperError, match=r"box_head\.dense0\.bias"):
        Detector.load(copy)
    (copy / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(DeperError, match="Cannot load"):
        Detector.load(copy)


def test_without_pytorch_the_extra_is_named():
    code = "import sys; sys.modules['torch'] = None; import deper_jax.prepare.annotators.detector"
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "DeperError" in error
    assert ".[annotate]" in error.splitlines()[-1]


def test_each_label_is_located_at_its_best_candidate_whatever_the_other_lists(detector):
    image = picture(90, 50)
    boxes, scores = detector.candidates(image, LABELS)
    _, (found, likelihood), none = detector.locate(image, [["ant", "cup"], LABELS, []])
    np.testing.assert_array_equal(found, [boxes[column.argmax()] for column in scores.T])
    np.testing.assert_allclose(likelihood, scores.max(axis=0), atol=1e-6)
    assert none[0].shape == (0, 4)
