import functools

import jax
import numpy as np
import pytest
import torch
from flax import nnx

from deper_jax.models.deper.config import DeperConfig
from deper_jax.models.deper.encoder import StreamLayer
from deper_jax.models.deper.inputs import Trials, pool_boxes
from deper_jax.models.deper.layers import Tokens
from deper_jax.models.deper.model import Deper
from deper_jax.models.deper.trajectory import FiLM, Reconstruction, trajectory_loss
from deper_jax.models.dropout import Dropout
from deper_jax.storage.weights import weights_of

SIZES = {"width": 8, "heads": 2, "ffn_width": 12, "decoder_layers": 1, "max_boxes": 4}
RANDOM = np.random.default_rng(0)
VOCABULARY = RANDOM.normal(size=(20, 6))
CORNERS = RANDOM.uniform(0, 0.5, (2, 4, 2))
TRIALS = Trials(
    patches=RANDOM.normal(size=(2, 3, 3, 5)),
    words=RANDOM.integers(20, size=(2, 5)),
    word_mask=np.arange(5) < np.array([[5], [3]]),
    boxes=np.concatenate([CORNERS, CORNERS + 0.3], -1),
    durations=RANDOM.uniform(0.1, 1, (2, 4)),
    box_mask=np.arange(4) < np.array([[4], [2]]),
)
OTHER_BOXES = TRIALS._replace(boxes=1 - TRIALS.boxes[..., [2, 3, 0, 1]])


def untrained(**switches):
    config = DeperConfig(**SIZES | switches)
    return Deper(config, patch_width=5, word=VOCABULARY[0], subjects=3, rngs=nnx.Rngs(0))


def build(**switches):
    """With random weights, since those that training starts from mute most paths."""
    random = np.random.default_rng(1)
    return jax.tree.map(lambda w: w + random.normal(0, 0.3, w.shape), untrained(**switches))


def notices(model, changed):
    a, b = (model(trials, VOCABULARY).z_s[0] for trials in (TRIALS, changed))
    return not np.allclose(a, b, atol=1e-5)


def test_a_stream_layer_is_pytorchs_post_norm_decoder_layer():
    layer = StreamLayer(DeperConfig(**SIZES), nnx.Rngs(0))
    layer = jax.tree.map(lambda w: RANDOM.normal(0, 0.5, w.shape).astype("float32"), layer)
    ours = {name: torch.tensor(np.asarray(w)) for name, w in weights_of(layer).items()}
    state = {}
    for part, name in (("self_attention", "self_attn"), ("cross_attention", "multihead_attn")):
        w = {key.removeprefix(f"{part}.layer."): value for key, value in ours.items()}
        state |= {
            f"{name}.in_proj_weight": torch.cat(
                [w[f"{each}.kernel"].T for each in ("query", "key", "value")]
            ),
            f"{name}.in_proj_bias": torch.cat([w["query.bias"], torch.zeros(8), w["value.bias"]]),
            f"{name}.out_proj.weight": w["output.kernel"].T,
            f"{name}.out_proj.bias": w["output.bias"],
        }
    for n, part in enumerate(("self_attention", "cross_attention", "ffn"), 1):
        state[f"norm{n}.weight"] = ours[f"{part}.norm.scale"]
        state[f"norm{n}.bias"] = ours[f"{part}.norm.bias"]
    for n, part in enumerate(("up", "output"), 1):
        state[f"linear{n}.weight"] = ours[f"ffn.layer.{part}.kernel"].T
        state[f"linear{n}.bias"] = ours[f"ffn.layer.{part}.bias"]
    gelu = functools.partial(torch.nn.functional.gelu, approximate="tanh")
    reference = torch.nn.TransformerDecoderLayer(8, 2, 12, 0, gelu, 1e-6, batch_first=True)
    reference.load_state_dict(state)

    x, context = (RANDOM.normal(size=(2, n, 8)).astype("float32") for n in (5, 4))
    expected = reference(
        torch.tensor(x),
        torch.tensor(context),
        tgt_key_padding_mask=torch.tensor(~TRIALS.word_mask),
        memory_key_padding_mask=torch.tensor(~TRIALS.box_mask),
    )
    got = layer(Tokens(x, TRIALS.word_mask), Tokens(context, TRIALS.box_mask), Dropout()).x
    np.testing.assert_allclose(got, expected.detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("box", "cells"),
    [
        ((0, 0, 1, 1), range(8)),
        ((0.3, 0.1, 0.6, 0.4), [1, 2]),
        ((0.25, 0.5, 0.5, 1), [5]),
        ((0.8, 0.2, 0.8, 0.2), [3]),
        ((1, 1, 1, 1), [7]),
    ],
)
def test_a_box_pools_the_patches_that_it_touches(box, cells):
    pooled = pool_boxes(np.eye(8).reshape(1, 2, 4, 8), np.array([[box]], float))
    np.testing.assert_allclose(pooled[0, 0], np.eye(8)[list(cells)].mean(0))


def test_padding_changes_nothing():
    model = build()
    scribbled = TRIALS._replace(
        words=np.where(TRIALS.word_mask, TRIALS.words, 7),
        boxes=np.where(TRIALS.box_mask[..., None], TRIALS.boxes, 0.9),
        durations=np.where(TRIALS.box_mask, TRIALS.durations, 5),
    )
    same = functools.partial(np.testing.assert_allclose, atol=1e-6)
    jax.tree.map(same, model(TRIALS, VOCABULARY), model(scribbled, VOCABULARY))


def test_a_trial_without_attention_has_finite_gradients_and_no_trajectory_loss():
    blind = TRIALS._replace(box_mask=np.zeros((2, 4), bool))

    def losses(model):
        reading = model(blind, VOCABULARY)
        of_boxes = trajectory_loss(reading.reconstruction, blind.boxes, blind.box_mask)
        return reading.z_s.sum() + of_boxes, of_boxes

    gradients, of_boxes = jax.jit(jax.grad(losses, has_aux=True))(build())
    assert of_boxes == 0
    assert all(np.isfinite(gradient).all() for gradient in jax.tree.leaves(gradients))


def test_the_trajectory_loss_is_pytorchs_smooth_l1_and_bce():
    boxes, validity = RANDOM.uniform(size=(2, 4, 4)), RANDOM.normal(size=(2, 4)).astype("f4")
    mask, f = TRIALS.box_mask, torch.nn.functional
    expected = f.smooth_l1_loss(
        torch.tensor(boxes[mask]), torch.tensor(TRIALS.boxes[mask]), beta=1 / 9, reduction="sum"
    ) / mask.sum() + f.binary_cross_entropy_with_logits(
        torch.tensor(validity), torch.tensor(mask).float()
    )
    got = trajectory_loss(Reconstruction(boxes, validity), TRIALS.boxes, mask)
    assert got == pytest.approx(float(expected), rel=1e-5)


def test_a_path_ends_at_its_first_invalid_step():
    validity = np.array([[1, 1, -1, 1], [-1, -1, -1, -1], [1, 1, 1, 1]])
    assert [len(p) for p in Reconstruction(np.zeros((3, 4, 4)), validity).paths()] == [2, 1, 4]


def test_film_by_hand():
    film = FiLM(1, nnx.Rngs(0))
    film.linear.kernel[...] = np.arctanh([[0.5, -0.25]])
    assert film(np.full((1, 1, 1), 2.0), np.ones((1, 1))).item() == pytest.approx(2.75)


def test_the_adapter_starts_at_a_real_word():
    model = untrained()
    soft = model.adapter(model(TRIALS, VOCABULARY).z_s)
    np.testing.assert_allclose(soft[0, 0], VOCABULARY[0], atol=0.01)


def test_text_only_ignores_attention():
    assert notices(build(), OTHER_BOXES)
    assert not notices(build(attention=False), OTHER_BOXES)


@pytest.mark.parametrize(
    "changed",
    [
        TRIALS._replace(durations=2 * TRIALS.durations),
        TRIALS._replace(boxes=TRIALS.boxes[:, ::-1], durations=TRIALS.durations[:, ::-1]),
    ],
)
def test_duration_and_order_can_be_left_out(changed):
    assert notices(build(), changed)
    assert not notices(build(duration_and_order=False), changed)


def test_without_reconstruction_there_is_no_decoder():
    assert build()(TRIALS, VOCABULARY).reconstruction.boxes.shape == (2, 4, 4)
    assert build(reconstruction=False)(TRIALS, VOCABULARY).reconstruction is None


@pytest.mark.parametrize("on", [True, False])
def test_only_with_dual_context_does_the_text_read_the_trajectory(on):
    model = build(dual_context=on)
    a, b = (
        model.encoder(model.inputs(trials, VOCABULARY), Dropout()).x[:, :5]
        for trials in (TRIALS, OTHER_BOXES)
    )
    assert np.allclose(a, b) != on


@pytest.mark.parametrize("on", [True, False])
@pytest.mark.parametrize(("switch", "argument"), [("z_traj", 0), ("film", 2)])
def test_the_decoder_reads_z_only_by_z_traj_and_the_subject_only_by_film(switch, argument, on):
    decoder, x = build(**{switch: on}).decoder, RANDOM.normal(size=(1, 3, 8))
    given = [Tokens.unmasked(x), Tokens.unmasked(x), x[:, 0]]
    before = decoder(*given, Dropout()).boxes
    given[argument] = [Tokens.unmasked(-x), None, -x[:, 0]][argument]
    assert np.allclose(before, decoder(*given, Dropout()).boxes) != on


def test_sixteen_subject_tokens_differ():
    z_s = build(subject_tokens=16)(TRIALS, VOCABULARY).z_s
    assert len(np.unique(z_s[0].round(5), axis=0)) == 16
