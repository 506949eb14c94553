"""A backbone on the kernels against the same one on XLA alone."""

import jax
import numpy as np
import pytest
from flax import nnx

from deper_jax.models.kernels import calls
from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.generation import Request, TextGenerator
from deper_jax.models.vlm.lora import LoRA
from deper_jax.models.vlm.packing import pack_tightly, pad_prefixes
from tests.models.vlm.prompts import personas, soft_prompt
from tests.tiny_models import save_qwen3vl


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_qwen3vl(tmp_path_factory.mktemp("wide"), wide=True)


@pytest.fixture
def both_ways(folder, monkeypatch):
    def results(work):
        for available, stored in [(True, "bfloat16"), (False, "float32")]:
            monkeypatch.setattr(calls, "available", lambda available=available: available)
            jax.clear_caches()
            backbone = Backbone.load(folder, dtype="float32")
            assert backbone.decoder.layers.up.weight.dtype == stored
            yield work(backbone, [soft_prompt(backbone, size) for size in [(140, 84), (30, 170)]])

    yield results
    jax.clear_caches()


@pytest.mark.parametrize("largest_mask", [2**24, 0], ids=["end to end", "folded"])
def test_losses_and_the_gradients_of_personas_steering_and_lora(
    both_ways, monkeypatch, largest_mask
):
    monkeypatch.setattr(fast_path, "_LARGEST_MASK", largest_mask)

    def work(backbone, prompts):
        texts = [["a red circle", "I see a small blue square on the left", ""], ["the top"]]
        replies = [[backbone.chat.encode_reply(text) for text in row] for row in texts]
        suffixes, prefixes = pack_tightly(prompts[0].tail, replies, 3), pad_prefixes(prompts)
        lora = LoRA(backbone.decoder, rank=2, alpha=4, dropout=0, rngs=nnx.Rngs(0))
        lora = jax.tree.map(lambda weight: weight + 0.02, lora)

        def total(learned, frozen):
            decoder = learned[0](frozen)
            prefix = fast_path.read_prefixes(decoder, prefixes)
            losses, _ = fast_path.reply_losses(decoder, prefix, suffixes, *learned[1:])
            return losses.sum(), losses

        learned = lora, personas(backbone, 2, 3, 1), personas(backbone, 2, 3, 3, seed=1)
        return jax.tree.leaves(jax.jit(jax.grad(total, has_aux=True))(learned, backbone.decoder))

    for ours, expected in zip(*both_ways(work), strict=True):
        np.testing.assert_allclose(
            ours, expected, atol=2e-4 * np.abs(expected).max(), equal_nan=False
        )


def test_replies_that_stop_at_different_times(both_ways):
    def work(backbone, prompts):
        backbone.chat.stop_ids = tuple(range(0, 448, 12))
        soft = personas(backbone, 2, 3, 1)
        requests = [Request(prompts[i], soft[i, j], variant=j) for i, j in np.ndindex(2, 3)]
        return TextGenerator(backbone).generate(requests, 16)

    ours, expected = both_ways(work)
    assert len({len(reply.tokens) for reply in expected}) > 2
    for reply, other in zip(ours, expected, strict=True):
        assert reply.tokens == other.tokens
        np.testing.assert_allclose(reply.log_probabilities, other.log_probabilities, atol=1e-3)
