"""Ends a text that has begun to repeat itself, as a small model's greedy decoding does."""

import re

from deper_jax.data.text.endings import cut_back

_LEAST_WORDS = 4  # Fewer are said twice in good English: "New York, New York".


def before_loop(text: str) -> str:
    """`text` up to where it first says again what it has only just said, or else all of it."""
    found = list(re.finditer(r"\w+(?:['’-]\w+)*", text))
    words = [each[0].casefold() for each in found]
    for again, word in enumerate(words):
        for first in (index for index in range(again) if words[index] == word):
            length = max(again - first, _LEAST_WORDS)
            if words[again : again + length] == words[first : first + length]:
                return cut_back(text[: found[again].start()])
    return text
