"""The Object Sequence Score: Algorithm 2 of DEPER's supplement."""

import functools
from collections.abc import Callable, Sequence
from statistics import fmean

from deper_jax.data.text.nouns import NounFinder
from deper_jax.data.text.synonyms import are_synonyms
from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics

Match = Callable[[str, str], float]


def english_match(first: str, second: str) -> float:
    """How well two nouns match: as equal words, by their stems, or as synonyms."""
    if first == second:
        return 1.0
    if _stem(first) == _stem(second):
        return 0.8
    return 0.7 if are_synonyms(first, second) else 0.0


def exact_match(first: str, second: str) -> float:
    return float(first == second)


def object_sequence_score(
    predicted: Sequence[str], reference: Sequence[str], match: Match = english_match
) -> float:
    """The Needleman-Wunsch score of two lists of nouns, gaps free, over the longer's length."""
    if not predicted and not reference:
        return 1.0
    best = [0.0] * (len(reference) + 1)
    for noun in predicted:
        above, best = best, [0.0]
        for j, other in enumerate(reference):
            best.append(max(above[j] + match(noun, other), above[j + 1], best[j]))
    return best[-1] / max(len(predicted), len(reference))


def statistics(pairs: Sequence[Pair], finder: NounFinder) -> Statistics:
    """Each prediction's mean score over its references."""
    nouns = finder.nouns(text for prediction, refs in pairs for text in (prediction, *refs))
    match = english_match if finder.is_english else exact_match
    return Statistics.of_mean(
        fmean(object_sequence_score(nouns[text], nouns[each], match) for each in references)
        for text, references in pairs
    )


@functools.lru_cache(maxsize=2**16)
def _stem(word: str) -> str:
    from nltk.stem.porter import PorterStemmer  # NLTK takes seconds to import.

    return PorterStemmer().stem(word)
