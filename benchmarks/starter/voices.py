"""Model-written voices, which say what is true of a photo in a manner of their own.

A language model wrote the openings, closings and hedges below. A voice is a draw from them.
"""

import dataclasses
import math
import random
import re
from collections.abc import Sequence
from typing import Self

from benchmarks.starter import grammar
from benchmarks.starter.grammar import Words
from deper_jax.data.text.claims import claims

_BEFORE_A_PHRASE = """there is|there's|there was|i see|i can see|we see|we can see|you can see|i saw
    |i have|i've got|i got|we have|here we have|here we see|here is|here's|this is|that's|it's|it is
    |i'm looking at|i spy|i notice|i spotted|i found|today i saw|i think i see|i think it's
    |i guess this is|i believe this is|it looks like|looks like|this looks like|it appears to be
    |seems to be|this might be|maybe|probably|a photo of|photo of|picture of|a picture of|pic of
    |an image of|image of|a shot of|a view of|the one with|this one has|this picture shows
    |the image shows|this photo shows|the photograph depicts|the image features|this image contains
    |in this image we can see|in this picture i can see|in this photo, there is|in the picture,
    |pictured here is|pictured:|photo:|image description:|behold,|look,|look at|check out|just
    |ok so|okay, i see|well, there's|um, it's|oh,|wow,|wow!|aww,|omg|hey, it's|so here's|got|and
    |yes, i have|my next one is|i love this photo of|a lovely picture of|ah,|another photo of"""
_BEFORE_A_CLAUSE = """i think|i guess|it looks like|looks like|i see that|i love how|in this image,
    |in this photo,|here,|apparently|so|wow,|oh,|well,|okay so|today|look!|hmm,|maybe|i believe"""
_QUESTIONS = """do you have|do you see|can you see|have you got|is that|is this|is there|is it
    |how about|what about|did you notice|do you have a picture of|do you have the one with
    |can you spot|hi, do you have"""
_PRAISE = """what a lovely|what a beautiful|what a great|what a nice|such a cute|such a cool"""
_CLOSINGS = (*"....!", "", "", "", "...", "!!", " lol", ", I think.", " :)", " or something", "?")
_HEDGES = ("what looks like ", "what appears to be ", "maybe ", "what might be ")
_SWAPS = (
    *((" and ", " & "), (" with ", " w/ "), (" next to ", " beside "), (" next to ", " by ")),
    *(("two ", "2 "), (" is ", " was "), (" on top of ", " atop "), ("a person ", "someone ")),
)
_FORMS = {
    "phrase": grammar.as_phrase,
    "clause": grammar.as_clause,
    "bare": lambda words: grammar.without_articles(grammar.as_phrase(words)),
    "fragments": grammar.as_fragments,
    "keywords": grammar.as_keywords,
}
_ALSO = ("i can also see", "there is also", "i also see", "you can also see")


@dataclasses.dataclass(frozen=True)
class Voice:
    """`words` is its usual length, and `joint` stands between its sentences."""

    words: float
    form: str
    openings: tuple[str, ...]
    article: str
    capital: bool
    closing: str
    joint: str
    also: str
    hedge: str
    swaps: tuple[tuple[str, str], ...]

    @classmethod
    def drawn(cls, draw: random.Random) -> Self:
        words, tidy = min(42, max(3, draw.lognormvariate(2.3, 0.65))), draw.random() < 0.6
        shares = (3, 0.5, 4, 1.5, 1) if words < 7 else (6, 3, 1, 0.8, 0.1)
        (form,) = draw.choices(list(_FORMS), (3, 6, 0.3, 0.3, 0) if words > 16 else shares)
        closing, listed = draw.choice("..!" if tidy and words > 16 else _CLOSINGS), ""
        if form == "clause" and draw.random() < 0.35:
            listed = _BEFORE_A_CLAUSE
        elif form == "phrase" and draw.random() < 0.75:
            kinds = _BEFORE_A_PHRASE, _QUESTIONS, _PRAISE
            (listed,) = draw.choices(kinds, (8, 2 * (words < 16), 0.6))
            closing = {_QUESTIONS: "?", _PRAISE: "!"}.get(listed, closing)
        openings = draw.sample(listed.split("|"), 3) if listed else [""]
        return cls(
            words=words,
            form=form,
            openings=tuple(each.strip() for each in openings),
            article=draw.choice(["a"] * 7 + ["the"] + [""] * (0 if listed else 4)),
            capital=tidy,
            closing=closing,
            joint=draw.choice([". "] * 5 + ["; "] if tidy else [". ", ". ", ", ", " - "]),
            also=draw.choice(_ALSO) if listed and draw.random() < 0.5 else "",
            hedge=draw.choice(_HEDGES) if words > 7 and draw.random() < 0.1 else "",
            swaps=tuple(swap for swap in _SWAPS if draw.random() < 0.08),
        )

    def write(self, captions: Sequence[str], details: Sequence[str], draw: random.Random) -> str:
        """`captions` each tell the whole photo. `details` follow one another, like a paragraph."""
        length, opening = self.words * draw.lognormvariate(0, 0.12), draw.choice(self.openings)
        sources = [*draw.sample(list(captions), min(3, len(captions))), *details[:1]]
        firsts = [self._formed(cut) for s in sources for cut in grammar.cuts(grammar.tagged(s))]

        def fault(words: Words) -> float:
            """Of those that suit the form and the length, it takes one that names the most."""
            unsuited = grammar.has_finite_verb(words) != (self.form == "clause")
            named = len(claims(grammar.text_of(words)))
            off = abs(math.log(len(words) / min(length, 16)))
            return 2 * unsuited + off - 0.15 * min(named, 3) + 0.2 * draw.random()

        parts = [self._opened(min(firsts, key=fault), opening)]
        for sentence in details[1:]:
            more, said = self._further(sentence), " ".join(parts)
            wanted = len(said.split()) - len(opening.split()) + len(more.split()) / 2 < length
            if wanted and _is_news(more, said):
                parts.append(more)
        for old, new in self.swaps:
            parts = [part.replace(old, new) for part in parts]
        if self.capital:
            starts = len(parts) if self.joint == ". " else 1
            parts[:starts] = [part[0].upper() + part[1:] for part in parts[:starts]]
        text = self.joint.join(parts) + self.closing
        return re.sub(r"\bi\b", "I", text) if self.capital else text.lower()

    def _formed(self, words: Words) -> Words:
        return _FORMS[self.form](words) or words

    def _opened(self, words: Words, opening: str) -> str:
        text = grammar.text_of(words)
        if self.hedge:
            text = re.sub(r"^(.* (?:in|on|with|near|holding) )(an? )", rf"\1{self.hedge}\2", text)
        if opening in _PRAISE.split("|"):
            many = grammar.is_plural(words)
            text = f"group of {text.removeprefix('some ')}" if many else text
            text = re.sub(r"^(an?|the) ", "", text)
        elif self.article != "a":
            text = re.sub(r"^an? ", f"{self.article} ".lstrip(), text)
        if self.capital and opening.endswith("!"):
            text = text[0].upper() + text[1:]
        if grammar.is_plural(words):
            opening = re.sub(r"\b(t?here)( is|'s)$", r"\1 are", opening)
        return f"{opening} {text}".strip()

    def _further(self, sentence: str) -> str:
        sentence = sentence[0].lower() + sentence[1:].rstrip(".")
        if self.form not in ("phrase", "clause"):
            sentence = re.sub(r"^(he|she|it|they) (is|are) ", "", sentence)
            return grammar.text_of(self._formed(grammar.tagged(sentence)))
        return re.sub(r"^there is\b", self.also, sentence) if self.also else sentence


def _is_news(sentence: str, said: str) -> bool:
    stems, known = ({w[:4] for w in re.findall(r"[a-z]{4,}", t)} for t in (sentence, said))
    stems -= {"ther", "with", "also"}
    return len(stems - known) > 0.5 * len(stems)
