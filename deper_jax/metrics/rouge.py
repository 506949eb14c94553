"""ROUGE-L."""

from collections.abc import Sequence

from pycocoevalcap.rouge.rouge import Rouge

from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics


def tally(pairs: Sequence[Pair]) -> Statistics:
    score = Rouge().calc_score
    # pycocoevalcap takes an empty text for one word, which would match an empty reference.
    return Statistics.of_mean(
        score([text], references) if text else 0.0 for text, references in pairs
    )
