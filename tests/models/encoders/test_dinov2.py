import pytest

from benchmarks.parity import gaps, port_encoder, reference_encoder
from deper_jax.errors import DeperError
from deper_jax.models.encoders.encoder import ImageEncoder
from deper_jax.models.hub import Pretrained
from tests.pictures import picture
from tests.tiny_models import DINOV2


def error(name, size):
    arguments = Pretrained.find(name).folder, picture(300, 200), size
    return gaps(port_encoder(*arguments), reference_encoder(*arguments))["patch features"].error


@pytest.mark.parametrize("size", [42, 70, 112])
def test_random_weights_below_at_and_above_the_trained_size(tiny_dinov2, size):
    assert error(tiny_dinov2, size) < 1e-4


@pytest.mark.parametrize("size", [224, 448])
def test_real_weights(size):
    assert error(DINOV2, size) < 1e-3


def test_a_size_that_would_cut_the_image_is_refused(tiny_dinov2):
    with pytest.raises(DeperError, match="multiple of 14"):
        ImageEncoder.load(tiny_dinov2, 50)
