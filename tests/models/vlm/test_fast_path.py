"""The fast path against the plain one, which shares, packs and caches nothing."""

import re

import jax
import numpy as np
import pytest

from deper_jax.models import attention
from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.packing import pack_suffixes, pack_tightly, pad_prefixes
from tests.models.vlm.plain_path import plain_loss
from tests.models.vlm.prompts import personas, soft_prompt
from tests.pictures import picture
from tests.tiny_models import SMOLVLM

TEXTS = [["a red circle", "I see a small blue square on the left", ""], ["the top"]]


def fast(backbone, prompts, replies, soft, pack=pack_suffixes):
    """Each reply's loss and length, and the gradient of their total."""
    prefix = fast_path.read_prefixes(backbone.decoder, pad_prefixes(prompts))
    suffixes = pack(prompts[0].tail, replies, soft.shape[1])

    def total(soft, *inputs):
        losses, counts = fast_path.reply_losses(*inputs, soft)
        return losses.sum(), (losses, counts)

    differentiate = jax.jit(jax.grad(total, has_aux=True))
    gradient, (losses, counts) = differentiate(soft, backbone.decoder, prefix, suffixes)
    return jax.device_get((losses, counts, gradient))


def assert_equals_plain_path(backbone, prompts, texts, tokens):
    replies = [[backbone.chat.encode_reply(text) for text in row] for row in texts]
    soft = personas(backbone, len(prompts), 3, tokens)
    losses, counts, gradients = fast(backbone, prompts, replies, soft, pack_tightly)
    by_rows = fast(backbone, prompts, replies, soft)
    for ours, expected in zip((losses, counts, gradients), by_rows, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4 * np.abs(expected).max())
    for place in np.ndindex(soft.shape[:2]):
        image, subject = place
        if subject >= len(replies[image]):
            assert losses[place] == counts[place] == 0
            assert not gradients[place].any()
            continue
        reply = replies[image][subject]
        loss, gradient = jax.value_and_grad(plain_loss, argnums=2)(
            backbone.decoder, prompts[image], soft[place], reply
        )
        assert counts[place] == len(reply)
        assert losses[place] == pytest.approx(float(loss), rel=1e-4)
        error = np.linalg.norm(gradients[place] - gradient, axis=-1)
        assert (error < 1e-4 * np.linalg.norm(gradient, axis=-1)).all()


@pytest.mark.parametrize(
    ("backbone", "tokens"),
    [("tiny_qwen2vl", 3), ("tiny_qwen3vl", 1), ("tiny_smolvlm", 1)],
    indirect=["backbone"],
)
def test_subjects_sharing_images_of_different_sizes(backbone, tokens):
    prompts = [soft_prompt(backbone, size, tokens) for size in [(140, 84), (30, 170)]]
    assert_equals_plain_path(backbone, prompts, TEXTS, tokens)


def test_real_weights():
    backbone = Backbone.load(SMOLVLM, dtype="float32", max_pixels=512**2)
    texts = [["A red circle on the left.", "I see a small square."]]
    assert_equals_plain_path(backbone, [soft_prompt(backbone, tokens=2)], texts, tokens=2)


def test_attending_in_chunks_changes_nothing(tiny_qwen2vl, monkeypatch):
    backbone = Backbone.load(tiny_qwen2vl)
    replies = [[backbone.chat.encode_reply(text) for text in TEXTS[0]]]
    inputs = backbone, [soft_prompt(backbone)], replies, personas(backbone, 1, 3, 1)
    whole = fast(*inputs)
    monkeypatch.setattr(attention, "QUERIES", 7)
    fast_path.read_prefixes.clear_cache()
    fast_path.reply_losses.clear_cache()
    for ours, expected in zip(fast(*inputs), whole, strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("folder", ["tiny_qwen2vl", "tiny_smolvlm"])
def test_bfloat16_stays_bfloat16_and_close(request, folder):
    results = []
    for dtype in ("float32", "bfloat16"):
        backbone = Backbone.load(request.getfixturevalue(folder), dtype=dtype)
        prompt = soft_prompt(backbone)
        prefix = fast_path.read_prefixes(backbone.decoder, pad_prefixes([prompt]))
        assert prompt.features.dtype == prefix.keys.dtype == dtype
        replies = [[backbone.chat.encode_reply(text) for text in TEXTS[0]]]
        results.append(fast(backbone, [prompt], replies, personas(backbone, 1, 3, 1)))
    (exact, _, exact_gradient), (losses, _, gradient) = results
    assert losses.dtype == gradient.dtype == np.float32
    np.testing.assert_allclose(losses, exact, rtol=0.02)
    assert np.linalg.norm(gradient - exact_gradient) < 0.15 * np.linalg.norm(exact_gradient)


@pytest.mark.parametrize("folder", ["tiny_qwen2vl", "tiny_smolvlm"])
def test_softmax_and_norms_are_float32_under_bfloat16(request, folder):
    backbone = Backbone.load(request.getfixturevalue(folder), dtype="bfloat16")
    pixels = backbone.vision.pixels(picture(56, 56)).astype(backbone.dtype)
    inputs = (pixels, np.array([2, 2])) if folder == "tiny_qwen2vl" else (pixels[0],)
    prefixes = pad_prefixes([backbone.prompt([("user", ["a"])])])
    for program in (
        jax.make_jaxpr(lambda: backbone.vision.tower(*inputs))(),
        jax.make_jaxpr(fast_path.read_prefixes)(backbone.decoder, prefixes),
    ):
        steps = re.findall(r":(b?f\d+)\[\S*\] = (rsqrt|reduce_sum|reduce_max)\b", str(program))
        assert set(steps) == {("f32", "rsqrt"), ("f32", "reduce_sum"), ("f32", "reduce_max")}
