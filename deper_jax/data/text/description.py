"""A generated description, and how it is cut to a length."""

import numbers
from typing import Self, TypeVar

from deper_jax.data.text.endings import cut_back
from deper_jax.errors import DeperError


class Description(str):
    """Text that also tells whether it was `truncated` at a limit on its length."""

    truncated: bool

    def __new__(cls, text: str, truncated: bool = False) -> Self:
        description = super().__new__(cls, text)
        description.truncated = truncated
        return description


_Text = TypeVar("_Text", bound=Description)


def check_max_chars(max_chars: int | None) -> None:
    if max_chars is not None and not (isinstance(max_chars, numbers.Integral) and max_chars > 0):
        raise DeperError(f"The character limit must be a whole number over 0, not {max_chars!r}.")


def shorten(description: _Text, max_chars: int | None, *, whole_words: bool = False) -> _Text:
    """One that broke off or is too long is cut back. `whole_words` says that tokens are words."""
    if not description.truncated and (max_chars is None or len(description) <= max_chars):
        return description
    shorter = type(description)(cut_back(description + " " * whole_words, max_chars))
    vars(shorter).update(vars(description), truncated=True)
    return shorter
