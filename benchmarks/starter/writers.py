"""Simulated writers, who say what a photo's captions and boxes say in a manner of their own."""

import dataclasses
import functools
import random
import re
from collections.abc import Iterator, Sequence
from typing import Self

from deper_jax.data.coco.photos import Regions
from deper_jax.data.text.pipelines import ENGLISH, load_pipeline

OPENINGS = (
    *("there is", "there was", "i see", "i can see", "this is", "this picture shows"),
    *("the image shows", "a photo of", "in this image there is", "it looks like"),
)
PEOPLE = ("man", "person", "someone", "guy", "male")
_HUMANS = ("man", "woman", "person", "guy", "lady", "someone", "male")
_ARTICLES = ("a", "an", "the")
_STARTS = (*_ARTICLES, "two", "three", "some", "several", "people", "someone")
_PLURAL = ("two", "three", "some", "several", "people")
_INTRANSITIVE = ("standing", "sitting", "walking", "skiing", "surfing", "eating", "smiling")

Words = list[tuple[str, str]]  # Each with its Penn Treebank tag.


@dataclasses.dataclass(frozen=True)
class Manner:
    """`finite` writes "a man is sitting" for "a man sitting". `article` may begin a sentence."""

    words: float
    capital: bool
    stop: bool
    opening: str
    article: str
    person: str
    finite: bool
    joint: str

    @classmethod
    def of(cls, text: str) -> Self:
        """As far as one real description shows it."""
        text = text.strip()
        words = re.findall(r"[a-z']+", text.lower()) or [""]
        opening = next((each for each in OPENINGS if text.lower().startswith(each)), "")
        return cls(
            words=len(text.split()),
            capital=text[0].isupper(),
            stop=text.endswith("."),
            opening=opening,
            article="the" if words[0] == "the" else "a" * (words[0] in _STARTS or bool(opening)),
            person=next((word for word in words[:4] if word in PEOPLE), "man"),
            finite=bool({"is", "are"} & set(words[1:5])) and not opening,
            joint=". " if ". " in text or text[0].isupper() else ", ",
        )

    @classmethod
    def drawn(cls, draw: random.Random) -> Self:
        words, tidy = 3.5 * 12 ** draw.random(), draw.random() < 0.6
        opening = draw.choice(OPENINGS) if words > 8 and draw.random() < 0.45 else ""
        return cls(
            words=words,
            capital=tidy,
            stop=draw.random() < (0.75 if tidy else 0.15),
            opening=opening,
            article="a" if opening else draw.choice(["", ""] + ["a"] * int(words / 2) + ["the"]),
            person=draw.choice(("man", "man", "man", *PEOPLE)),
            finite=not opening and words > 5 and draw.random() < 0.5,
            joint=". " if tidy else draw.choice([". ", ", "]),
        )

    def write(self, captions: Sequence[str], regions: Regions | None, draw: random.Random) -> str:
        tagged = [_tagged(caption) for caption in draw.sample(list(captions), len(captions))]
        tagged = [words for words in tagged if words]
        usable = [w for w in tagged if w[0][0] in _STARTS] or tagged
        if self.opening:  # "There is a man rides a horse" must not come of it.
            usable = [w for w in usable if not _has_finite_verb(_participial(w))] or usable
        starts = [self._first(cut) for words in usable for cut in _cuts(words)]
        parts = [min(starts, key=lambda text: abs(_count(text) - self.words) + 2 * draw.random())]
        further = [_text(_finite(words)) for words in tagged] + list(_places(regions))
        for more in further:
            wanted = _count(*parts) + _count(more) / 2 < self.words
            if wanted and _is_news(more, " ".join(parts)):
                parts.append(more)
        if self.capital:
            ends = len(parts) if self.joint == ". " else 1
            parts[:ends] = [part[0].upper() + part[1:] for part in parts[:ends]]
        text = self.joint.join(parts) + "." * self.stop
        return re.sub(r"\bi\b", "I", text) if self.capital else text

    def _first(self, words: Words) -> str:
        text = _text(_finite(words) if self.finite else _participial(words))
        one = rf"^(an?|the) (\w+ )?({'|'.join(_HUMANS)})\b(?! and)"
        if self.person == "someone":
            text = re.sub(one, "someone", text)
        elif self.person == "person":
            text = re.sub(one, "a person", text)
        elif self.person != "man":
            text = re.sub(r"\bman\b", self.person, text)
        if self.article == "the":
            text = re.sub(r"^an? ", "the ", text)
        elif not self.article:
            text = re.sub(r"\b(an?|the) ", "", text, count=0 if self.words < 8 else 1)
        opening = self.opening
        if text.partition(" ")[0] in _PLURAL:
            opening = opening.replace("there is", "there are").replace("there was", "there were")
        return f"{opening} {text}".strip()


@functools.cache
def _pipeline():
    return load_pipeline(ENGLISH)


@functools.cache
def _tagged(caption: str) -> Words:
    """The first sentence, in lower case."""
    first = re.split(r"[.;!?]", " ".join(caption.lower().split()))[0].strip(" ,")
    first = re.sub(r"^there (is|are|was|were) ", "", first)
    return [(token.text, token.tag_) for token in _pipeline()(first)]


def _text(words: Words) -> str:
    return re.sub(r" ?(-) ?| (,|'s|n't)", r"\1\2", " ".join(word for word, _ in words))


def _count(*texts: str) -> int:
    return sum(len(text.split()) for text in texts)


def _has_finite_verb(words: Words) -> bool:
    return any(tag in ("VBZ", "VBP", "VBD") for _, tag in words)


def _participial(words: Words) -> Words:
    pairs = zip(words, [*words[1:], ("", "")], strict=True)
    return [w for w, after in pairs if not (w[0] in ("is", "are") and after[1] == "VBG")]


def _finite(words: Words) -> Words:
    at = next((i for i, (_, tag) in enumerate(words) if tag == "VBG"), 0)
    if _has_finite_verb(words) or not at or not words[at - 1][1].startswith("NN"):
        return words
    plural = words[0][0] in _PLURAL or ("and", "CC") in words[:at]
    verb = ("are", "VBP") if plural else ("is", "VBZ")
    return [*words[:at], verb, *words[at:]]


def _cuts(words: Words) -> Iterator[Words]:
    """The whole, and each beginning that can stand alone and comes before a new phrase."""
    yield words
    for at, (word, tag) in enumerate(words[2:], 2):
        last, kind = words[at - 1]
        ends = (kind.startswith("NN") and last not in ("front", "top")) or last in _INTRANSITIVE
        if ends and word != "of" and tag in ("IN", "CC", "WDT", ","):
            yield words[:at]


def _is_news(sentence: str, said: str) -> bool:
    stems, known = ({w[:4] for w in re.findall(r"[a-z]{4,}", t)} for t in (sentence, said))
    stems -= {"ther", "with"}
    return len(stems - known) > 0.6 * len(stems)


def _places(regions: Regions | None) -> Iterator[str]:
    """A sentence on where the largest thing of each class is."""
    for name in dict.fromkeys(regions.names if regions else ()):
        if name == "person":
            continue
        x0, y0, x1, y1 = regions.boxes[regions.names.index(name)]
        x, y = (x0 + x1) / 2, (y0 + y1) / 2
        place = "in the foreground" if y > 0.7 else "in the background" if y < 0.35 else "nearby"
        place = "on the left" if x < 0.33 else "on the right" if x > 0.67 else place
        many = name.endswith(("skis", "scissors"))
        yield f"there {'are' if many else 'is an' if name[0] in 'aeiou' else 'is a'} {name} {place}"
