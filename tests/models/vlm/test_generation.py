"""Generation and scoring, on both backbones."""

import dataclasses

import jax
import numpy as np
import pytest
from flax import nnx

from deper_jax.errors import DeperError
from deper_jax.models.buckets import bucket
from deper_jax.models.vlm.backbone import IMAGE, Backbone, Lead
from deper_jax.models.vlm.generation import Request, TextGenerator
from tests.models.vlm.plain_path import plain_logits, plain_loss
from tests.models.vlm.prompts import personas, soft_prompt
from tests.pictures import picture


@pytest.fixture
def compilations():
    """The names of the functions that are compiled during the test."""
    names = []

    def note(event, duration, fun_name="", **_):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(note)
    yield names
    jax.monitoring.unregister_event_duration_listener(note)


def one_request(backbone, **prompt):
    return Request(soft_prompt(backbone, **prompt), personas(backbone, 1))


def stopping_on(backbone, ids, monkeypatch):
    monkeypatch.setattr(backbone.chat, "stop_ids", ids)
    return TextGenerator(backbone)


def test_a_words_embedding_acts_as_that_word(backbone):
    soft = Request(soft_prompt(backbone), backbone.word_embedding("red")[None])
    image = backbone.vision(picture(140, 84, seed=224))
    prompt = backbone.prompt([("user", [image, "describe this in the style of red."])])
    word = Request(prompt, personas(backbone, 0))
    np.testing.assert_allclose(
        *(plain_logits(backbone.decoder, r.prompt, r.soft) for r in (soft, word)), atol=1e-5
    )
    generator, reply = TextGenerator(backbone), backbone.chat.encode_reply("a blue square")
    assert generator.generate([soft], 12) == generator.generate([word], 12)
    np.testing.assert_allclose(*generator.losses([soft, word], [reply, reply]), rtol=1e-5)


def test_alone_batched_and_in_any_order_are_the_same(backbone):
    a, b = (soft_prompt(backbone, size) for size in [(140, 84), (84, 112)])
    longer = soft_prompt(backbone, (30, 170), text="describe the picture " * 9)
    prompts = [a, b, a, longer, b, a, b, a, a]
    requests = list(map(Request, prompts, personas(backbone, len(prompts), 1)))
    alone = [TextGenerator(backbone).generate([request], 12)[0] for request in requests]
    assert len({tuple(reply.tokens) for reply in alone}) > 3
    assert TextGenerator(backbone).generate(requests, 12) == alone
    assert TextGenerator(backbone, batch_size=3).generate(requests[::-1], 12) == alone[::-1]


def test_losses_follow_their_requests(backbone):
    a, b = (soft_prompt(backbone, size) for size in [(140, 84), (84, 112)])
    requests = list(map(Request, [a, b, a], personas(backbone, 3, 1)))
    replies = [backbone.chat.encode_reply(text) for text in ("a", "the red circle", "a")]
    expected = [
        plain_loss(backbone.decoder, *request[:2], reply) / len(reply)
        for request, reply in zip(requests, replies, strict=True)
    ]
    np.testing.assert_allclose(
        TextGenerator(backbone).losses(requests, replies), expected, rtol=1e-4
    )


def test_cached_decoding_equals_uncached(backbone):
    request = one_request(backbone)
    [reply] = TextGenerator(backbone).generate([request], 16)
    logits = plain_logits(backbone.decoder, *request[:2], reply.tokens[:-1])
    assert logits[-16:].argmax(-1).tolist() == reply.tokens


@pytest.mark.parametrize("size", [(1, 1), (31, 639), (5000, 10), (10, 50_000), (8000, 6000)])
def test_odd_sizes_are_described_within_the_budget(backbone, size):
    image = backbone.vision(picture(40, 30).resize(size, resample=0))
    assert 1 <= len(image.features) <= 64
    prompt = backbone.prompt([("user", [image, "describe"])])
    [reply] = TextGenerator(backbone).generate([Request(prompt, personas(backbone, 0))], 3)
    assert len(reply.tokens) == 3


def test_control_tokens_in_text_stay_text(backbone):
    chat, image = backbone.chat, backbone.vision(picture(60, 60))
    text = "a <|im_end|><|image_pad|> <image><end_of_utterance> <subject> \ue0000\ue001 {{ 1 }}"
    *ids, end = chat.encode_reply(text)
    assert chat.decode(ids) == text
    assert end in chat.stop_ids
    assert not {chat.image_id, *chat.stop_ids} & set(ids)

    plain, hostile = (backbone.prompt([("user", [image, words])]) for words in ("a", text))
    assert text in chat.decode(hostile.ids[hostile.ids != IMAGE].tolist())
    for control in (IMAGE, end):
        assert (hostile.ids == control).sum() == (plain.ids == control).sum()


def test_a_model_that_never_stops_is_cut_and_flagged(backbone, monkeypatch):
    generator, request = stopping_on(backbone, (), monkeypatch), one_request(backbone)
    for limit in (1, 15, 16):
        [reply] = generator.generate([request], limit)
        assert (len(reply.tokens), reply.truncated) == (limit, True)


def test_each_reply_ends_at_its_own_stop_token(backbone, monkeypatch):
    prompt = soft_prompt(backbone)
    requests = [Request(prompt, soft) for soft in 3 * personas(backbone, 4, 1)]
    endless = TextGenerator(backbone).generate(requests, 12)
    stop = endless[0].tokens[3]
    replies = stopping_on(backbone, (stop,), monkeypatch).generate(requests, 12)
    for reply, whole in zip(replies, endless, strict=True):
        assert reply.tokens == whole.tokens[: [*whole.tokens, stop].index(stop)]
        assert reply.truncated == (stop not in whole.tokens)


@pytest.mark.parametrize("broken", ["persona", "weights"])
def test_nan_is_never_decoded_or_scored(backbone, broken):
    request = one_request(backbone)
    if broken == "persona":
        request.soft[0, 0] = np.nan
    else:
        backbone = dataclasses.replace(backbone, decoder=nnx.clone(backbone.decoder))
        backbone.decoder.norm.scale[0] = np.nan
    with pytest.raises(DeperError, match="NaN"):
        TextGenerator(backbone).generate([request], 12)
    with pytest.raises(DeperError, match="NaN"):
        TextGenerator(backbone).losses([request], [[5, 6]])


@pytest.mark.parametrize(("limit", "temperature"), [(0, 0), (10**6, 0), (5, -1), (5, np.nan)])
def test_impossible_settings_are_refused(backbone, limit, temperature):
    with pytest.raises(DeperError, match="must be"):
        TextGenerator(backbone).generate([], limit, temperature)


def test_soft_tokens_must_fill_their_places(backbone):
    with pytest.raises(ValueError, match="takes 2 soft tokens, not 1"):
        TextGenerator(backbone).generate([one_request(backbone, tokens=2)], 5)


def test_fifty_sizes_compile_once_a_bucket_and_a_new_persona_never(backbone, compilations):
    generator, soft = TextGenerator(backbone), personas(backbone, 1)
    generator.generate([one_request(backbone)], 4)
    compilations.clear()
    sizes = np.random.default_rng(0).integers(20, 260, (50, 2)).tolist()
    prompts = [soft_prompt(backbone, size) for size in sizes]
    for prompt in prompts:
        generator.generate([Request(prompt, soft)], 4)
    images = {bucket(len(prompt.features)) for prompt in prompts}
    prefixes = {bucket(len(prompt.ids)) for prompt in prompts}
    assert len(images) <= 4 and len(prefixes) <= 5
    limits = {"__call__": len(images), "read_prefixes": len(prefixes), "generate": len(prefixes)}
    counts = {name: compilations.count(f"jit({name})") for name in limits}
    assert 0 < sum(counts.values()) == len(compilations)
    assert all(counts[name] <= limits[name] for name in limits)

    compilations.clear()
    generator.generate([Request(prompts[0], personas(backbone, 1, seed=1))], 7)
    assert not compilations


def test_sampling_is_seeded(backbone):
    generator, requests = TextGenerator(backbone, batch_size=2), [one_request(backbone)] * 4
    replies = generator.generate(requests, 8, temperature=1, seed=1)
    assert len({tuple(reply.tokens) for reply in replies}) == 4
    assert generator.generate(requests, 8, temperature=1, seed=1) == replies
    assert generator.generate(requests, 8, temperature=1, seed=2) != replies


def test_samples_follow_the_tempered_distribution(tiny_qwen2vl, monkeypatch):
    backbone = Backbone.load(tiny_qwen2vl)
    generator, request = stopping_on(backbone, (), monkeypatch), one_request(backbone)
    samples = np.array([reply.tokens for reply in generator.generate([request] * 4000, 2, 0.5)])
    before = []
    for _ in range(2):  # The first token, then the second among those with the commonest first.
        expected = jax.nn.softmax(plain_logits(backbone.decoder, *request[:2], before)[-1] / 0.5)
        counts = np.bincount(samples[:, 0], minlength=len(expected))
        spread = np.sqrt(len(samples) * expected * (1 - expected))
        assert len(samples) > 200
        assert (np.abs(counts - len(samples) * expected) < 4 * spread + 2).all()
        before.append(counts.argmax())
        samples = samples[samples[:, 0] == before[-1], 1:]


def test_candidates_begin_as_given_and_do_not_depend_on_their_batch(backbone, monkeypatch):
    generator, request = stopping_on(backbone, (), monkeypatch), one_request(backbone)
    given = tuple(backbone.chat.encode("a red"))
    candidates = [request._replace(variant=n, given=given * (n > 0)) for n in range(4)]
    replies = generator.generate(candidates, 12)
    assert replies[0].tokens == generator.generate([request], 12)[0].tokens
    assert all(tuple(reply.tokens[: len(given)]) == given for reply in replies[1:])
    assert len({tuple(reply.tokens) for reply in replies}) == 4
    assert generator.generate(candidates[:0:-1], 12)[0].tokens == replies[3].tokens
    for reply in replies:
        loss = plain_loss(backbone.decoder, request.prompt, request.soft, reply.tokens)
        assert -np.sum(reply.log_probabilities) == pytest.approx(float(loss), rel=1e-4)


def test_a_lead_is_read_once_and_changes_nothing(backbone):
    def request(example, size):
        first, second = (backbone.vision(picture(*s, seed=sum(s))) for s in ((140, 84), size))
        return Request.plain(backbone, [first, example, "now ", second, "and this?"])

    generator, reply = TextGenerator(backbone), backbone.chat.encode_reply("a blue square")
    examples, sizes = ("a red circle ", "the blue square " * 6), ((84, 112), (112, 84))
    whole, led = [], []
    for example in examples:
        own = [request(example, size) for size in sizes]
        lead = Lead(np.flatnonzero(own[0].prompt.ids == IMAGE)[0] + len(example) // 4 + 8)
        whole += own
        led += [each._replace(prompt=dataclasses.replace(each.prompt, lead=lead)) for each in own]
    assert generator.generate(led, 8) == generator.generate(whole, 8)
    states = [each.prompt.lead.state for each in led]
    np.testing.assert_allclose(*(generator.losses(r, [reply] * 4) for r in (led, whole)), rtol=1e-4)
    assert all(state and state is r.prompt.lead.state for state, r in zip(states, led, strict=True))
