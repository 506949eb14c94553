import jax
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from deper_jax.gaze.stages.reward import Frequencies, Text, cider_d

IMAGES, STEPS = 6, 9
reward = jax.jit(jax.vmap(cider_d, (0, 0, None)))


def texts(random, count, words):
    """Noise follows each text's end."""
    shape = IMAGES, count
    return Text(random.choice(words, (*shape, STEPS)), random.integers(1, STEPS + 1, shape))


def strings(text, image):
    rows = zip(text.words[image], text.length[image], strict=True)
    return [" ".join(map(str, words[:length])) for words, length in rows if length]


@settings(max_examples=8)
@given(st.integers(0, 10**6))
def test_the_reward_is_pycocoevalcaps_cider(seed):
    random, words = np.random.default_rng(seed), [0, 2, 3, 40_000, 65_001]
    references, samples = texts(random, 3, words), texts(random, 2, [*words, 7])
    references.length[0, 2] = 0
    found = reward(samples, references, Frequencies.of(references))
    truth = {image: strings(references, image) for image in range(IMAGES)}
    for sample in range(2):
        said = {image: [strings(samples, image)[sample]] for image in range(IMAGES)}
        np.testing.assert_allclose(
            found[:, sample], Cider().compute_score(truth, said)[1], atol=1e-4
        )
