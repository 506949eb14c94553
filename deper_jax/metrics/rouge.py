"""ROUGE-L."""

from collections.abc import Sequence

from pycocoevalcap.rouge.rouge import Rouge

from deper_jax.metrics.rows import Pair
from deper_jax.metrics.tally import Tally


def tally(pairs: Sequence[Pair]) -> Tally:
    score = Rouge().calc_score
    # pycocoevalcap takes an empty text for one word, which would match an empty reference.
    return Tally.of_mean(score([text], references) if text else 0.0 for text, references in pairs)
