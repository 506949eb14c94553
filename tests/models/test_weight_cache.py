import numpy as np
import pytest

from deper_jax.data.files import cache_dir
from deper_jax.models import weight_cache, weights
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.storage.weights import weights_of


@pytest.fixture
def load(tiny_smolvlm, tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path))

    def load(dtype="float32"):
        backbone = Backbone.load(tiny_smolvlm, dtype=dtype)
        return weights_of(backbone.decoder) | weights_of(backbone.vision.tower)

    return load


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_mapped_weights_are_the_converted_ones(load, monkeypatch, dtype):
    expected = load(dtype)
    assert not list(cache_dir("weights").iterdir())
    monkeypatch.setattr(weight_cache, "_SMALLEST", 0)
    load("float32"), load("bfloat16")
    monkeypatch.delattr(weights, "_aligned")  # Nothing is converted from here on.
    for name, value in load(dtype).items():
        assert value.dtype == dtype and np.array_equal(value, expected[name])


@pytest.mark.parametrize("size", [0, 100])
def test_a_file_that_was_cut_short_is_written_again(load, monkeypatch, size):
    monkeypatch.setattr(weight_cache, "_SMALLEST", 0)
    load()
    (path,) = cache_dir("weights").iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:size])
    load()
    assert path.read_bytes() == whole
