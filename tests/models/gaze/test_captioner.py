import functools

import jax
import numpy as np
import pytest

from deper_jax.data.text.vocabulary import UNKNOWN
from deper_jax.models.dropout import Dropout
from deper_jax.models.gaze.captioner import LANGUAGE_MODELS, CaptionNetwork, without_unknown
from tests.models.gaze.reference import Reference
from tests.models.gaze.scenes import SIZES, order, random_model, scene

WORDS = np.array([4, 2, 7, 0])


def captioner(kind):
    return random_model(functools.partial(CaptionNetwork, SIZES, kind, gaze=True, last_stage=None))


@jax.jit
def logits(model, scene, gaze):
    return model.logits(model.cue(scene, gaze, Dropout()), WORDS, Dropout())


@pytest.mark.parametrize("kind", LANGUAGE_MODELS)
def test_the_logits_are_those_of_the_equations_without_padding(kind):
    model, weights = captioner(kind)
    wanted = Reference(weights).caption_logits(kind, scene(3, 5), [2, 0], WORDS)
    np.testing.assert_allclose(logits(model, scene(3, 5), order([2, 0])), wanted, atol=2e-4)
    assert np.isfinite(logits(model, scene(0, 5), order([]))).all()


def test_10_36_or_100_places_for_regions_change_nothing():
    model, _ = captioner("aoa")
    found = [logits(model, scene(10, places), order([9, 1])) for places in (10, 36, 100)]
    np.testing.assert_allclose(found[1:], [found[0]] * 2, atol=1e-4)


def test_features_a_thousand_times_as_large_do_not_saturate_the_visual_lstm():
    (model, _), usual = captioner("nic"), scene(3, 5)
    large = usual._replace(regions=usual.regions._replace(features=1000 * usual.regions.features))
    forward, back = (logits(model, large, order(gaze)) for gaze in ([2, 0], [0, 2]))
    np.testing.assert_allclose(forward, logits(model, usual, order([2, 0])), atol=1e-3)
    assert np.abs(forward - back).max() > 0.01


def test_decoding_follows_the_logits_under_the_same_dropout_and_never_says_unknown():
    model, _ = captioner("nic")
    model.output.bias[...] = 50.0 * (np.arange(9) == UNKNOWN) - 50 * (np.arange(9) == 0)

    @jax.jit
    def run(model, key):
        cue = model.cue(scene(3, 5), order([1]), Dropout())
        words = model.sample(cue, 6, Dropout(0.5, key)).tokens
        again = without_unknown(model.logits(cue, words, Dropout(0.5, key))).argmax(-1)
        plain, beam = model.sample(cue, 6, Dropout()).tokens, model.search(cue, 6, 1).tokens
        mixed = [model.with_own_words(cue, 0 * WORDS, share, key) for share in (0.0, 1.0)]
        return words, again, plain, beam, *mixed

    words, again, plain, beam, true, own = jax.device_get(run(model, jax.random.key(0)))
    assert words.tolist() == again.tolist() != plain.tolist() == beam.tolist()
    assert UNKNOWN not in [*words, *beam, *own]
    assert not true.any() and own.all()
