"""Shifts on the fast path, against hooks on the layers of the `transformers` model."""

import jax
import numpy as np
import pytest

from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.backbone import IMAGE
from deper_jax.models.vlm.generation import Request, TextGenerator
from deper_jax.models.vlm.packing import pack_suffixes, pad_prefixes
from tests.models.vlm.prompts import personas, soft_prompt

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


def reference_logits(backbone, prompt, soft, shifts, reply):
    """For each token of the reply, from one whole sequence."""
    folder = backbone.pretrained.folder
    model = transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    start, ids = len(prompt.ids), torch.tensor([*prompt.ids, *prompt.tail, *reply[:-1]])
    x = model.get_input_embeddings()(ids.clip(0)).detach()
    x[np.flatnonzero(prompt.ids == IMAGE)] = torch.tensor(prompt.features)
    x[start] = torch.tensor(soft[0])
    later = prompt.positions.max() + 1 + np.arange(len(ids) - start)
    positions = torch.tensor(np.r_[prompt.positions, later[:, None].repeat(3, 1)]).T[:, None]
    after = (torch.arange(len(ids)) >= start)[:, None]

    for layer, shift in zip(model.get_decoder().layers, shifts, strict=True):
        layer.register_forward_pre_hook(
            lambda _, x, shift=shift: x[0] + after * shift * x[0].square().mean(-1, True).sqrt()
        )
    three_axes = "qwen" in model.config.model_type
    hidden = model.get_decoder()(
        inputs_embeds=x[None],
        position_ids=positions if three_axes else positions[0],
        attention_mask=torch.ones(1, len(ids)),
    )
    return model.lm_head(hidden.last_hidden_state[0, -len(reply) :])


def random_shifts(backbone, *shape):
    config = backbone.decoder.config
    return np.random.default_rng(0).normal(0, 0.5, (*shape, config.layers, config.width))


def test_losses_and_gradients_of_people_packed_in_one_row(backbone):
    prompt, soft = soft_prompt(backbone), personas(backbone, 1, 2, 1)
    shifts = random_shifts(backbone, 1, 2).astype(np.float32)
    replies = [backbone.chat.encode_reply(text) for text in ("a red circle", "the top")]
    prefix = fast_path.read_prefixes(backbone.decoder, pad_prefixes([prompt]))
    suffixes = pack_suffixes(prompt.tail, [replies], 2)

    def total(shifts):
        losses, _ = fast_path.reply_losses(backbone.decoder, prefix, suffixes, soft, shifts)
        return losses.sum(), losses[0]

    gradients, losses = jax.grad(total, has_aux=True)(shifts)
    for person, reply in enumerate(replies):
        own = torch.tensor(shifts[0, person], requires_grad=True)
        logits = reference_logits(backbone, prompt, soft[0, person], own, reply)
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(reply), reduction="sum")
        loss.backward()
        assert losses[person] == pytest.approx(loss.item(), rel=1e-4)
        assert np.linalg.norm(gradients[0, person] - own.grad.numpy()) < 1e-3 * own.grad.norm()


def test_each_request_is_decoded_under_its_own_shifts_or_none(backbone, monkeypatch):
    monkeypatch.setattr(backbone.chat, "stop_ids", ())
    prompt, soft = soft_prompt(backbone), personas(backbone, 1)
    shifts = [*random_shifts(backbone, 2).astype(np.float32), None]
    replies = TextGenerator(backbone).generate([Request(prompt, soft, each) for each in shifts], 8)
    assert len({tuple(reply.tokens) for reply in replies}) == 3
    for each, reply in zip(shifts, replies, strict=True):
        own = torch.tensor(0 * shifts[0] if each is None else each)
        logits = reference_logits(backbone, prompt, soft, own, reply.tokens)
        assert logits.argmax(-1).tolist() == reply.tokens
