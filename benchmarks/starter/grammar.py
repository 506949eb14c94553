"""Rewrites a true sentence about a photo in another form, or shortens it."""

import functools
import re
from collections.abc import Iterator

from deper_jax.data.text.pipelines import ENGLISH, load_pipeline

Words = list[tuple[str, str]]  # Each with its Penn Treebank tag.

_MANY = ("two", "three", "four", "five", "some", "several", "many", "people")
_INTRANSITIVE = ("standing", "sitting", "walking", "skiing", "surfing", "eating", "smiling")
_PLACES = ("front", "top", "side", "middle", "background", "foreground", "group", "couple")
_OWN_OPENING = r"^(there (is|are)|this is|(this|the) (image|picture|photo) (shows|is of)) "


@functools.cache
def tagged(sentence: str) -> Words:
    """Without its opening, its capital and its full stop."""
    text = re.sub(_OWN_OPENING, "", " ".join(sentence.lower().split()).strip(" .,"))
    return [(token.text, token.tag_) for token in _pipeline()(text)]


def text_of(words: Words) -> str:
    return re.sub(r" ?(-) ?| (,|'s|n't)", r"\1\2", " ".join(word for word, _ in words))


def is_plural(words: Words) -> bool:
    return words[0][0] in _MANY


def has_finite_verb(words: Words) -> bool:
    main = words[: next((i for i, (_, tag) in enumerate(words) if tag in ("WDT", "WP")), None)]
    return any(tag in ("VBZ", "VBP", "VBD") for _, tag in main)


def as_phrase(words: Words) -> Words:
    """ "A man is sitting" becomes "a man sitting"."""
    pairs = list(zip(words, [*words[1:], ("", "")], strict=True))
    for at, ((word, tag), (_, following)) in enumerate(pairs):
        if tag in ("WDT", "WP"):
            break
        if word in ("is", "are") and following in ("VBG", "VBN", "IN"):
            return words[:at] + words[at + 1 :]
    return words


def as_clause(words: Words) -> Words:
    """ "A man sitting" becomes "a man is sitting"."""
    at = next((i for i, (_, tag) in enumerate(words) if tag == "VBG"), 0)
    if has_finite_verb(words) or not 0 < at < 7 or not words[at - 1][1].startswith("NN"):
        return words
    plural = is_plural(words) or ("and", "CC") in words[:at]
    return [*words[:at], ("are", "VBP") if plural else ("is", "VBZ"), *words[at:]]


def as_fragments(words: Words) -> Words:
    """ "A dog sitting on a bed with a toy" becomes "dog, sitting on bed, toy"."""
    parts: Words = []
    for word, tag in without_articles(as_phrase(words)):
        if parts and parts[-1][1].startswith("NN") and (word in ("with", "and") or tag == "VBG"):
            parts.append((",", ","))
            if tag != "VBG":
                continue
        parts.append((word, tag))
    return parts


def as_keywords(words: Words) -> Words:
    """ "A brown dog sitting on a bed" becomes "brown dog, bed"."""
    parts: Words = []
    for (word, tag), (_, following) in zip(words, [*words[1:], ("", "")], strict=True):
        if tag.startswith(("NN", "JJ", "CD")) and word not in (*_PLACES, "next", "other"):
            ends = tag.startswith("NN") and not following.startswith("NN")
            parts += [(word, tag), (",", ",")][: 1 + ends]
    while parts and not parts[-1][1].startswith("NN"):
        parts.pop()
    return parts or words


def without_articles(words: Words) -> Words:
    return [(word, tag) for word, tag in words if word not in ("a", "an", "the")]


def cuts(words: Words) -> Iterator[Words]:
    """The whole, and each beginning that can stand alone and comes before a new phrase."""
    yield words
    for at, (word, tag) in enumerate(words[2:], 2):
        last, kind = words[at - 1]
        ends = (kind.startswith("NN") and last not in _PLACES) or last in _INTRANSITIVE
        if ends and word != "of" and tag in ("IN", "WDT", ","):
            yield words[:at]


@functools.cache
def _pipeline():
    return load_pipeline(ENGLISH)
