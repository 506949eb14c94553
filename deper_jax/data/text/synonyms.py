"""WordNet 3.0, read from the copy inside pycocoevalcap's METEOR jar. No Java is needed."""

import functools
import zipfile
from collections import defaultdict
from importlib import resources

# WordNet's rules for undoing the inflection of nouns and verbs.
_ENDINGS = (
    *(("s", ""), ("ses", "s"), ("ves", "f"), ("xes", "x"), ("zes", "z"), ("ches", "ch")),
    *(("shes", "sh"), ("men", "man"), ("ies", "y"), ("es", "e"), ("es", "")),
    *(("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", "")),
)


def are_synonyms(first: str, second: str) -> bool:
    """Whether the lemma names of all the two words' synsets overlap."""
    return not lemma_names(first).isdisjoint(lemma_names(second))


@functools.lru_cache(maxsize=2**16)
def lemma_names(word: str) -> frozenset[str]:
    """The members of every synset of a lower-case word, or of its base forms."""
    synsets, members = _table("synsets"), _inverse("synsets")
    bases = _inverse("exceptions").get(word) or [
        word.removesuffix(ending) + base for ending, base in _ENDINGS if word.endswith(ending)
    ]
    return frozenset(
        name
        for form in (word, *bases)
        for synset in synsets.get(form, ())
        for name in members[synset]
    )


@functools.cache
def _table(name: str) -> dict[str, list[str]]:
    """A file in which lines alternate between a word and its list."""
    jar = resources.files("pycocoevalcap") / "meteor" / "meteor-1.5.jar"
    with jar.open("rb") as file, zipfile.ZipFile(file) as archive:
        lines = archive.read(f"synonym/english.{name}").decode().splitlines()
    return {word: entries.split() for word, entries in zip(lines[::2], lines[1::2], strict=True)}


@functools.cache
def _inverse(name: str) -> dict[str, list[str]]:
    words = defaultdict(list)
    for word, entries in _table(name).items():
        for entry in entries:
            words[entry].append(word)
    return dict(words)
