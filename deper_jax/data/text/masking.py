"""A text's manner, with all that it is about masked. `starter-2` was trained on this form."""

import regex

from deper_jax.data.text.frames import Framed
from deper_jax.data.text.function_words import FUNCTION_WORDS

_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:['-][\p{L}\p{M}]+)*|[^\s.,;:!?&/()-]")
# Who is in a picture, and whether it is a man or a woman, is no matter of manner.
_NEUTRAL = dict.fromkeys(("he", "she", "him"), "they") | dict.fromkeys(("his", "her"), "their")
_NEUTRAL |= {"an": "a", "hes": "they are", "shes": "they are", "himself": "x", "herself": "x"}
_NEUTRAL |= {"hers": "theirs"}


def masked(text: str) -> str:
    """Keeps function words and punctuation: "I see a dog running!" gives "There is a x xing!".

    Any opening becomes the same one, and only the first letter keeps its capital.
    """
    opening, body, closing = Framed.of(text)
    result = "there is " * bool(opening) + _WORD.sub(_mask, (body + closing).lower())
    return result.capitalize() if text.lstrip()[:1].isupper() else result or "x"


def _mask(found: regex.Match[str]) -> str:
    word = found[0].replace("'", "")
    if word in _NEUTRAL or word in FUNCTION_WORDS["en"]:
        return _NEUTRAL.get(word, word)
    return "xing" if word.endswith("ing") else "x" * word[:1].isalnum()
