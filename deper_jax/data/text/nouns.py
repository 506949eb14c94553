"""The nouns of a description, in order."""

from collections.abc import Iterable

from deper_jax.data.text.pipelines import ENGLISH, load_pipeline
from deper_jax.data.text.synonyms import lemma_names

_NOUNS = ("NOUN", "PROPN")
_FEWEST_WORDS_TO_JUDGE = 30
_ENGLISH_SHARE = 0.75


class NounFinder:
    """Finds nouns with a spaCy pipeline, given by name or folder, and remembers them."""

    def __init__(self, pipeline: str = ENGLISH) -> None:
        self._pipeline = load_pipeline(pipeline)
        self._found: dict[str, tuple[str, ...]] = {}
        self.name = "{lang}_{name} {version}".format(**self._pipeline.meta)
        self.is_english = self._pipeline.lang == "en"

    def nouns(self, texts: Iterable[str]) -> dict[str, tuple[str, ...]]:
        """For each text, the lower-cased lemmas of its common and proper nouns."""
        wanted = set(texts)
        new = sorted(wanted - self._found.keys())
        for text, tokens in zip(new, self._pipeline.pipe(new, batch_size=128), strict=True):
            self._found[text] = tuple(
                (token.lemma_ or token.text).lower() for token in tokens if token.pos_ in _NOUNS
            )
        return {text: self._found[text] for text in wanted}

    def spans(self, texts: Iterable[str]) -> list[list[tuple[int, str]]]:
        """For each text, where each noun begins and its lower-cased spelling. Nothing is kept."""
        return [
            [(token.idx, token.lower_) for token in tokens if token.pos_ in _NOUNS]
            for tokens in self._pipeline.pipe(texts, batch_size=64, disable=["lemmatizer"])
        ]

    def can_read(self, texts: Iterable[str]) -> bool:
        """False where the texts are plainly English and the pipeline is not, or the reverse."""
        share = english_share(texts)
        return share is None or (share >= _ENGLISH_SHARE) == self.is_english


def english_share(texts: Iterable[str]) -> float | None:
    """The share of letters that lie in English words, or None where there is too little text."""
    from spacy.lang.en.stop_words import STOP_WORDS

    words = [word.strip(".,;:!?\"'()") for text in texts for word in text.lower().split()]
    words = [word for word in words if word.isalpha()]
    # Scripts without spaces have few "words", but are not Latin.
    if (
        len(words) < _FEWEST_WORDS_TO_JUDGE
        and sum(not w.isascii() for w in words) <= len(words) / 2
    ):
        return None
    english = [word for word in words if word in STOP_WORDS or lemma_names(word)]
    return sum(map(len, english)) / sum(map(len, words))
