import numpy as np
import pytest
import torch
import transformers

from deper_jax.errors import DeperError
from deper_jax.models.encoders.encoder import ImageEncoder
from tests.pictures import picture
from tests.tiny_models import DINOV2


def assert_matches_transformers(name, size, tolerance):
    encoder, image = ImageEncoder.load(name, size, "float32"), picture(300, 200)
    processor = transformers.BitImageProcessorPil.from_pretrained(
        DINOV2, size={"height": size, "width": size}, do_center_crop=False
    )
    model = transformers.Dinov2Model.from_pretrained(encoder.pretrained.folder)
    with torch.no_grad():
        expected = model(**processor(image, return_tensors="pt")).last_hidden_state[0, 1:]
    grid = expected.reshape(size // 14, size // 14, -1)
    np.testing.assert_allclose(encoder(image), grid, atol=tolerance, rtol=0)


@pytest.mark.parametrize("size", [42, 70, 112])
def test_random_weights_below_at_and_above_the_trained_size(tiny_dinov2, size):
    assert_matches_transformers(tiny_dinov2, size, 1e-4)


@pytest.mark.parametrize("size", [224, 448])
def test_real_weights(size):
    assert_matches_transformers(DINOV2, size, 1e-3)


def test_a_size_that_would_cut_the_image_is_refused(tiny_dinov2):
    with pytest.raises(DeperError, match="multiple of 14"):
        ImageEncoder.load(tiny_dinov2, 50)
