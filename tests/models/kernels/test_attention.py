"""The attention kernels against PyTorch in float64."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from deper_jax.models.attention import attend_to_all
from deper_jax.models.vlm.block_attention import KeyValues, attend_to_blocks
from deper_jax.training.speed import count_flops


def pytorchs(q, blocks, masks):
    """Every sequence gets its own copy of all blocks, joined."""
    sequences = q.shape[:2]
    k, v = (
        torch.cat([x.expand(*sequences, -1, -1, -1) for x in parts], 3)
        for parts in zip(*blocks, strict=True)
    )
    mask = torch.cat([torch.tensor(each).expand(*q.shape[:3], -1) for each in masks], 3)
    attend = torch.nn.functional.scaled_dot_product_attention
    mixed = attend(q.transpose(2, 3), k, v, mask[:, :, None], enable_gqa=True)
    return mixed.transpose(2, 3).flatten(3)


@pytest.mark.parametrize(
    ("images", "sequences", "tokens", "keys", "width"),
    [(3, 1, 1, 37, 64), (2, 4, 1, 530, 128), (2, 3, 7, 1, 64), (1, 1, 601, 80, 64)],
)
def test_attention_to_a_prefix_and_its_gradients(lanes, images, sequences, tokens, keys, width):
    random = np.random.default_rng(tokens)
    q = 3 * random.standard_normal((images, sequences, tokens, 6, width), np.float32)
    shapes = (images, 1, 2, keys, width), (images, sequences, 2, tokens, width)
    blocks = [KeyValues(*random.standard_normal((2, *shape), np.float32)) for shape in shapes]
    whose = np.maximum(np.arange(tokens) // 20, 27)  # One long sequence, and then short ones.
    own = np.tri(tokens, dtype=bool) & (whose[:, None] == whose)
    masks = [random.random((images, 1, 1, keys)) < 0.7, own[None, None]]
    masks[0][1:2] = False  # This image has no prefix at all.

    mixed, backward = jax.vjp(lambda *given: attend_to_blocks(*given, masks), q, blocks)
    theirs = jax.tree.map(lambda x: torch.tensor(x).double().requires_grad_(), (q, blocks))
    expected, of_mixed = pytorchs(*theirs, masks), random.standard_normal(mixed.shape, np.float32)
    np.testing.assert_allclose(mixed, expected.detach(), atol=3e-5)
    expected.backward(torch.tensor(of_mixed))
    for ours, leaf in zip(*map(jax.tree.leaves, (backward(of_mixed), theirs)), strict=True):
        np.testing.assert_allclose(
            ours, leaf.grad, atol=2e-5 * max(1, leaf.grad.abs().max().item())
        )


@pytest.mark.parametrize("spread", [1, 100])
def test_a_tower_attends_to_its_real_patches(lanes, spread):
    q, k, v = np.random.default_rng(0).standard_normal((3, 1100, 2, 64), np.float32)
    mixed = attend_to_all(jnp.asarray(spread * q), k, v, jnp.int32(1093))
    heads = (torch.tensor(x[:1093]).double().transpose(0, 1) for x in (spread * q, k, v))
    expected = torch.nn.functional.scaled_dot_product_attention(*heads).transpose(0, 1)
    np.testing.assert_allclose(mixed[:1093], expected, atol=3e-6 * spread)


@pytest.mark.parametrize("broken", [0, 1, 2])
def test_nan_is_never_hidden(broken):
    given = np.ones((3, 20, 1, 64), np.float32)
    given[broken, 3] = np.nan
    assert np.isnan(attend_to_all(*map(jnp.asarray, given))[3]).all()


def test_a_towers_two_products_are_counted():
    x = jnp.ones((20, 3, 64))
    assert count_flops(jax.make_jaxpr(attend_to_all)(x, x, x)) == 2 * 3 * (2 * 20 * 20 * 64)
