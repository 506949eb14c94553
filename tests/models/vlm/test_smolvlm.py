"""SmolVLM against `transformers`: random weights for the details, and then the real ones."""

import numpy as np
import pytest
import transformers

from benchmarks.parity import NEW_TOKENS, Question, gaps, port_backbone, reference_backbone
from deper_jax.models.hub import Pretrained
from deper_jax.models.vlm.backbone import Backbone
from tests.pictures import picture
from tests.tiny_models import SMOLVLM


def assert_matches(tolerance, *arguments):
    expected = reference_backbone(*arguments)
    found = gaps(port_backbone(*arguments), expected)
    assert all(gap.error < tolerance for gap in found.values()), found
    assert found["soft token gradient"].within(1e-4)
    assert all(len(tokens) == NEW_TOKENS for tokens in expected["greedy tokens"])


def test_random_weights_on_a_batch_of_tiled_images(tiny_smolvlm):
    questions = [Question([picture(90, 50)]), Question([picture(31, 639), picture(1, 1)], "Be as")]
    assert_matches(1e-4, tiny_smolvlm, questions, 96**2)


def test_real_weights():
    assert_matches(1e-3, Pretrained.find(SMOLVLM).folder, [Question([picture(640, 427)])], 512**2)


@pytest.mark.parametrize("split", [False, True])
def test_tiles_of_any_shape(tiny_smolvlm, split):
    vision = Backbone.load(tiny_smolvlm, max_pixels=None if split else 32**2).vision
    prepare = transformers.Idefics3ImageProcessorPil.from_pretrained(tiny_smolvlm)
    for size in np.random.default_rng(0).integers(1, 300, (40, 2)).tolist():
        image = picture(*size)
        tiles = prepare([[image]], do_image_splitting=split, return_tensors="np").pixel_values[0]
        np.testing.assert_allclose(vision.pixels(image), tiles.transpose(0, 2, 3, 1), atol=1e-6)
