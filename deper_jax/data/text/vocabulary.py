"""A captioner's words."""

import collections
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

END, UNKNOWN = 0, 1
MAX_WORDS = 65_000  # So that an id fits in 16 bits.

_SPECIAL = ("<end>", "<unk>")


def words_of(text: str) -> list[str]:
    """Splits text into lower-case words, without punctuation."""
    text = re.sub("['’]", "", unicodedata.normalize("NFC", text).lower())
    if text.isascii():
        return re.findall(r"[a-z0-9]+", text)
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split()


class Vocabulary:
    """Maps a captioner's words to ids and back. The id END also starts and pads a caption."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(words)
        self._all = [*_SPECIAL, *words]
        self._ids = {word: index for index, word in enumerate(self._all)}

    @classmethod
    def of(cls, captions: Iterable[str], min_count: int) -> Self:
        """Builds the vocabulary of the words that occur `min_count` times, the commonest first."""
        counts = collections.Counter(word for text in captions for word in words_of(text))
        kept = sorted((w for w in counts if counts[w] >= min_count), key=lambda w: (-counts[w], w))
        return cls(kept[:MAX_WORDS])

    def __len__(self) -> int:
        return len(self._all)

    def encode(self, text: str) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words_of(text)]

    def log_frequencies(self, captions: Iterable[str]) -> np.ndarray:
        """Returns the log frequency of each id in `captions`, with an END for each caption.

        Every id counts once more, so that no frequency is 0.
        """
        ids = np.fromiter((i for text in captions for i in (*self.encode(text), END)), int)
        counts = np.bincount(ids, minlength=len(self)) + 1
        return np.log(counts / counts.sum()).astype(np.float32)

    def decode(self, ids: Iterable[int]) -> str:
        return " ".join(self._all[index] for index in ids)
