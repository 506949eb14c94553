import shutil
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub.errors import LocalEntryNotFoundError
from safetensors.numpy import load_file, save_file

from benchmarks.parity import gaps, port_encoder, reference_encoder
from deper_jax.errors import DeperError
from deper_jax.models.encoders.encoder import ImageEncoder
from tests.pictures import picture
from tests.tiny_models import save_dinov3

DINOV3 = "facebook/dinov3-convnext-tiny-pretrain-lvd1689m"


def test_convnext_tiny_with_random_weights(tmp_path):
    folder = save_dinov3(tmp_path, widths=(96, 192, 384, 768), depths=(3, 3, 9, 3))
    arguments = folder, picture(300, 200), 224
    ours = port_encoder(*arguments)
    assert ours["patch features"][0].shape == (7 * 7, 768)
    assert gaps(ours, reference_encoder(*arguments))["patch features"].error < 1e-4


@pytest.mark.parametrize("scope", ["stages.", "model.stages."])
def test_both_naming_schemes(tiny_dinov3, tmp_path, scope):
    shutil.copy(tiny_dinov3 / "config.json", tmp_path)
    tensors = load_file(tiny_dinov3 / "model.safetensors")
    renamed = {k.removeprefix("model.").replace("stages.", scope): v for k, v in tensors.items()}
    save_file(renamed, tmp_path / "model.safetensors")
    image = picture(90, 50)
    expected = reference_encoder(tiny_dinov3, image, 64)
    assert gaps(port_encoder(tmp_path, image, 64), expected)["patch features"].error < 1e-4


@pytest.mark.parametrize(("folder", "size"), [("tiny_dinov3", 64), ("tiny_dinov2", 28)])
def test_bfloat16_stays_bfloat16_and_close(request, folder, size):
    exact, features = (
        ImageEncoder.load(request.getfixturevalue(folder), size, dtype)(picture(90, 50))
        for dtype in ("float32", "bfloat16")
    )
    assert (features.dtype, features.shape) == ("bfloat16", (2, 2, 16))
    assert np.linalg.norm(features - exact) < 0.05 * np.linalg.norm(exact)


def refusal(status):
    error = OSError(f"{status} Client Error")
    error.response = SimpleNamespace(status_code=status)
    return error


def failure_to_load(error, tmp_path, monkeypatch):
    def download(*_, **__):
        raise error

    monkeypatch.setenv("DEPER_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(DeperError) as caught:
        ImageEncoder.load(DINOV3, 224)
    return str(caught.value)


@pytest.mark.parametrize(("status", "wrapped"), [(401, False), (403, False), (403, True)])
def test_a_refusal_says_how_to_get_access_or_to_switch(status, wrapped, tmp_path, monkeypatch):
    error = LocalEntryNotFoundError("Not in the cache.") if wrapped else refusal(status)
    error.__cause__ = refusal(status) if wrapped else None
    message = failure_to_load(error, tmp_path, monkeypatch)
    assert f"Ask for access at https://huggingface.co/{DINOV3}" in message
    assert "--config.encoder.name=facebook/dinov2-small" in message


def test_a_lost_connection_is_not_taken_for_a_refusal(tmp_path, monkeypatch):
    message = failure_to_load(ConnectionError("No route"), tmp_path, monkeypatch)
    assert "No route" in message
    assert "access" not in message
