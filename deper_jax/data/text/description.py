"""A generated description, and how it is brought to a clean end."""

import numbers
from typing import Self, TypeVar

from deper_jax.data.text.endings import cut_back
from deper_jax.data.text.loops import before_loop
from deper_jax.errors import DeperError

_BLANK = "A blank image."


class Description(str):
    """Text that also tells how it came about.

    Attributes:
        truncated: Whether it ran into a limit on its length.
        blank: Whether the picture is one flat colour, which the text then says.
    """

    truncated: bool
    blank = False

    def __new__(cls, text: str, truncated: bool = False) -> Self:
        description = super().__new__(cls, text)
        description.truncated = truncated
        return description

    @classmethod
    def of_blank(cls, max_chars: int | None = None) -> Self:
        """Returns the description of a picture that is one flat colour."""
        description = cls(_BLANK)
        description.blank = True
        return ended_cleanly(description, max_chars)


_Text = TypeVar("_Text", bound=Description)


def check_max_chars(max_chars: int | None) -> None:
    if max_chars is not None and not (isinstance(max_chars, numbers.Integral) and max_chars > 0):
        raise DeperError(f"The character limit must be a whole number over 0, not {max_chars!r}.")


def ended_cleanly(description: _Text, max_chars: int | None, *, whole_words: bool = False) -> _Text:
    """Ends a description before any loop, and cuts it back if it broke off or is too long.

    `whole_words` says that the model's tokens are words, so that none can have been cut in two.
    """
    text = before_loop(description, broke_off=description.truncated)
    truncated = description.truncated and text == description
    if truncated := truncated or (max_chars is not None and len(text) > max_chars):
        text = cut_back(text + " " * whole_words, max_chars)
    ended = type(description)(text)
    vars(ended).update(vars(description), truncated=truncated)
    return ended
