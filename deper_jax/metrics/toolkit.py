"""The tools that scoring can do without: Java and a spaCy pipeline."""

import functools
from collections.abc import Iterable, Sequence

from deper_jax.data.text.nouns import NounFinder
from deper_jax.data.text.pipelines import LanguageDataError
from deper_jax.metrics import tokens
from deper_jax.metrics.java import JavaError
from deper_jax.metrics.meteor import Meteor
from deper_jax.metrics.rows import Pair
from deper_jax.metrics.statistics import Statistics


class Toolkit:
    """Starts each tool when it is first needed. One that has failed is not waited for again."""

    def __init__(self, language: str) -> None:
        self._language = language
        self._meteor: Meteor | None = None
        self._meteor_fault: str | None = None
        self.tokenizer_fault: str | None = None

    def close(self) -> None:
        if self._meteor:
            self._meteor.close()
            self._meteor = None

    def tokenize(self, texts: Iterable[str]) -> dict[str, str]:
        """Stanford's tokens, or Python's where `tokenizer_fault` says why."""
        distinct = sorted(set(texts))
        if not self.tokenizer_fault:
            try:
                return dict(zip(distinct, tokens.stanford_tokens(distinct), strict=True))
            except JavaError as error:
                self.tokenizer_fault = str(error)
        return dict(zip(distinct, tokens.python_tokens(distinct), strict=True))

    def meteor(self, pairs: Sequence[Pair]) -> Statistics:
        """Raises JavaError where METEOR cannot be had."""
        if fault := self.tokenizer_fault or self._meteor_fault:
            raise JavaError(fault)
        try:
            self._meteor = self._meteor or Meteor()
            return self._meteor.tally(pairs)
        except BaseException as error:
            self.close()
            if isinstance(error, JavaError):
                self._meteor_fault = str(error)
            raise

    @functools.cached_property
    def noun_finder(self) -> NounFinder | LanguageDataError:
        try:
            return NounFinder(self._language)
        except LanguageDataError as error:
            return error
