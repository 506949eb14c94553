"""The tools that scoring can do without: Java and a spaCy pipeline."""

import functools
from collections.abc import Iterable, Sequence

from deper_jax.data.text.nouns import NounFinder
from deper_jax.data.text.pipelines import LanguageDataError
from deper_jax.metrics import tokens, unspaced
from deper_jax.metrics.java import JavaError
from deper_jax.metrics.meteor import Meteor
from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics


class Toolkit:
    """Holds the tokenizer, METEOR and the noun finder, and starts each when it is first needed.

    One that has failed is not waited for again.
    """

    def __init__(self, language: str) -> None:
        self._language = language
        self._meteor: Meteor | None = None
        self.meteor_fault: str | None = None
        self.tokenizer_fault: str | None = None

    def close(self) -> None:
        if self._meteor:
            self._meteor.close()
            self._meteor = None

    def tokenize(self, texts: Iterable[str], *, by_character: bool = False) -> dict[str, str]:
        """Maps each text to Stanford's tokens, or to Python's where `tokenizer_fault` says why.

        With `by_character`, each character of a script without spaces is a token.
        """
        distinct = sorted(set(texts))
        if by_character:  # They bypass the tokenizer, which drops the characters that it lacks.
            split = {text: unspaced.pieces(text) for text in distinct}
            rest = self.tokenize(piece for pieces in split.values() for piece in pieces[::2])
            for pieces in split.values():
                pieces[::2] = [rest[piece] for piece in pieces[::2]]
            return {text: " ".join(filter(None, pieces)) for text, pieces in split.items()}
        if not self.tokenizer_fault:
            try:
                return dict(zip(distinct, tokens.stanford_tokens(distinct), strict=True))
            except JavaError as error:
                self.tokenizer_fault = str(error)
        return dict(zip(distinct, tokens.python_tokens(distinct), strict=True))

    def meteor(self, pairs: Sequence[Pair]) -> Statistics:
        """The METEOR of each pair. It raises JavaError where METEOR cannot be had."""
        if fault := self.tokenizer_fault or self.meteor_fault:
            raise JavaError(fault)
        try:
            self._meteor = self._meteor or Meteor()
            return self._meteor.statistics(pairs)
        except BaseException as error:
            self.close()
            if isinstance(error, JavaError):
                self.meteor_fault = str(error)
            raise

    @functools.cached_property
    def noun_finder(self) -> NounFinder | LanguageDataError:
        """The noun finder, or else the error that says why it cannot be loaded."""
        try:
            return NounFinder(self._language)
        except LanguageDataError as error:
            return error
