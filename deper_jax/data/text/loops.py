"""Ends a text that has begun to repeat itself, as a small model's greedy decoding does."""

import re

from deper_jax.data.text.endings import cut_back

_LEAST_WORDS = 4  # Fewer are said twice in good English: "New York, New York".
_LEAST_UNDER_WAY = 8  # Two sentences may well begin with fewer that are the same.
# A few characters, said at least six times over up to the end, as in "ha-ha-ha" or without spaces.
_STUTTER = re.compile(r"(.{1,20}?)\1{5,}.{0,19}\Z", re.DOTALL)


def before_loop(text: str, broke_off: bool = False) -> str:
    """Returns `text` up to where it first repeats what it has only just said, or else all of it.

    A text that `broke_off` at a limit is also ended where a repetition was under way there.
    """
    found = list(re.finditer(r"\w+(?:['’-]\w+)*", text))
    words = [each[0].casefold() for each in found]
    for again, word in enumerate(words):
        for first in (index for index in range(again) if words[index] == word):
            length = max(again - first, _LEAST_WORDS)
            if broke_off:  # Its last word may be half of one.
                length = min(length, max(len(words) - 1 - again, _LEAST_UNDER_WAY))
            if words[again : again + length] == words[first : first + length]:
                return cut_back(text[: found[again].start()])
    if broke_off and (stutter := _STUTTER.search(text)):
        return text[: stutter.end(1)].rstrip() or text
    return text
