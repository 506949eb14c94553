"""METEOR 1.5. Its jar aligns each pair, and the score is computed from the counts it returns."""

from collections.abc import Sequence

import numpy as np
from pycocoevalcap.meteor.meteor import METEOR_JAR

from deper_jax.metrics.java import JavaError, JavaProgram
from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics

_PATIENCE = 120.0
_ARGUMENTS = (
    *("-jar", METEOR_JAR, "-", "-", "-stdio", "-l", "en", "-norm"),
    *("-a", "data/paraphrase-en.gz"),  # Its own search fails where the path has a space.
)

# The jar's parameters for English, and the weights of exact, stem, synonym and paraphrase matches.
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])

# Where the counts lie in an answer. All but the chunks come as (prediction, reference).
_WORDS, _FUNCTION_WORDS, _MATCHES = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _MATCHED_WORDS, _WIDTH = 20, slice(21, 23), 23


class Meteor:
    """A running METEOR, which takes several seconds and 1.4 GB to start."""

    def __init__(self) -> None:
        self._program = JavaProgram("meteor", _ARGUMENTS, _PATIENCE)

    def close(self) -> None:
        self._program.close()

    def statistics(self, pairs: Sequence[Pair]) -> Statistics:
        """The METEOR of each prediction against its references."""
        distinct = {pair: index for index, pair in enumerate(dict.fromkeys(pairs))}
        answers = self._program.ask([_request(*pair) for pair in distinct])
        try:
            counts = np.array([line.split() for line in answers], float).reshape(
                len(answers), _WIDTH
            )
        except ValueError:
            raise JavaError(f"METEOR gave an unexpected answer ({answers[0][:80]})") from None
        # A perfect match is one chunk, but the jar counts it as no fragmentation.
        whole = (counts[:, _MATCHED_WORDS] == counts[:, _WORDS]).all(axis=1)
        counts[whole & (counts[:, _CHUNKS] == 1), _CHUNKS] = 0
        return Statistics(counts[[distinct[pair] for pair in pairs]], _meteor)


def _request(prediction: str, references: Sequence[str]) -> str:
    texts = (text.replace("|||", " ") for text in (*references, prediction))
    return " ||| ".join(["SCORE", *texts])


def _meteor(counts: np.ndarray) -> np.ndarray:
    words, function_words = counts[..., _WORDS], counts[..., _FUNCTION_WORDS]
    lengths = _DELTA * (words - function_words) + (1 - _DELTA) * function_words
    by_stage_class_and_side = counts[..., _MATCHES].reshape(*counts.shape[:-1], 4, 2, 2)
    matches = np.einsum("...scx,s,c->...x", by_stage_class_and_side, _WEIGHTS, [_DELTA, 1 - _DELTA])
    with np.errstate(divide="ignore", invalid="ignore"):
        precision, recall = np.moveaxis(matches / lengths, -1, 0)
        f_mean = 1 / ((1 - _ALPHA) / precision + _ALPHA / recall)
        fragmentation = counts[..., _CHUNKS] / counts[..., _MATCHED_WORDS].mean(axis=-1)
    return np.nan_to_num(f_mean * (1 - _GAMMA * fragmentation**_BETA))
