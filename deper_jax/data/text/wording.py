"""The part of a person's manner that is kept as words: how they open, close and join a text."""

import collections
import dataclasses
import re
import statistics
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self, TypeVar

from deper_jax.data.text.frames import Framed
from deper_jax.data.text.function_words import FUNCTION_WORDS
from deper_jax.data.text.masking import masked
from deper_jax.data.text.vocabulary import words_of

Case = Literal["lower", "sentence", "title", "upper"]
_Value = TypeVar("_Value", bound=Hashable)

# Texts without an opening are less alike than those with the same one, and less still where
# their articles differ.
_SAME_ARTICLE, _OTHER_ARTICLE = 0.7, 0.35
_ARTICLE = re.compile(r"^(?:an?|the) (?!(?:few|lot|little) )", re.IGNORECASE)
# Someone who begins so has left nothing out.
_NEEDS_NO_ARTICLE = re.compile(
    r"(?:\d+|one|two|three|four|five|six|some|someone|several|many|my|our|snow|water|food|grass"
    r"|(?:\w+ )?(?:\w{2,}[^\Wsuia]s|people|children|men|women))\b",
    re.IGNORECASE,
)
_ONE_THING = re.compile(r"an? (?!(?:few|lot|couple|number) )", re.IGNORECASE)
_HAS_A_STOP = re.compile(r'(?:[.!?]["”]|[。！？।؟])$')
_FOREIGN = re.compile(
    r"d(?:e|er|ie|as|en|em|es|u)|eine?|een|het|l[ae]s?|el|los|il|un[aeo]?|uma|und"
)
_QUOTED = re.compile(r'("[^"]*")')
_SMALL_WORDS = re.compile(r"an?|the|and|or|but|of|in|on|at|to|by|for|with")
_CASES = {
    "lower": "in lower case",
    "sentence": "with a capital",
    "title": "in Title Case",
    "upper": "in CAPITALS",
}


@dataclasses.dataclass(frozen=True)
class TextFrame:
    """One text's form. The `article` follows the `opening`, and `words` counts from there."""

    opening: str
    article: str
    closing: str
    case: Case
    words: int

    @classmethod
    def of(cls, text: str, english: bool = True) -> Self:
        framed = Framed.of(text)
        if not english:
            return cls("", "a", framed.closing, _case_of(text), max(1, len(text.split())))
        words = max(1, len(framed.body.split()))
        article = framed.article or "a" * bool(_NEEDS_NO_ARTICLE.match(framed.body))
        return cls(framed.opening, article, framed.closing, _case_of(text), words)

    @property
    def start(self) -> str:
        """The words that a model is made to begin with. "A" or "an" is left for it to choose."""
        start = f"{self.opening} {self.article * (self.article != 'a')}".strip()
        if self.case == "lower":
            return start
        return _capitalized(start if self.case == "sentence" else start.lower())

    def body_of(self, text: str) -> str:
        """What a text that begins with `start` says, without a frame of the model's own."""
        opening, body, _ = Framed.of(text)
        if self.opening:  # "In this photo" may well go on with "there is".
            body = f"{opening} {body}".strip()[len(self.opening) :]
        elif _ONE_THING.match(opening) or not _ARTICLE.match(body):
            body = f"{opening} {body}"  # "A picture of a dog" may hang on a wall.
        body = body.lstrip(" ,;:.!?")
        return body if self.article else _ARTICLE.sub("", body)

    def around(self, body: str) -> str:
        """Puts a body into this frame. Words that it quotes keep their capitals."""
        if self.opening and not self.opening.endswith((".", "!")):
            body = body[:1].lower() + body[1:] if _ARTICLE.match(body) else body
        elif self.case == "sentence":
            body = _capitalized(body)
        if "?" in self.closing:
            body = re.split(r"(?<=\w{3})\. (?=[A-Z])", body)[0]
        opening, closing = self.opening, "" if _HAS_A_STOP.search(body) else self.closing
        if _ONE_THING.match(body):
            opening = re.sub(r"(?<=here )are$", "is", opening)
        parts = _QUOTED.split(body)
        parts[::2] = [_in_case(part, self.case) for part in parts[::2]]
        text = f"{opening} {''.join(parts)}{closing}".strip()
        return text if self.case == "lower" else _capitalized(text)


@dataclasses.dataclass(frozen=True)
class Wording:
    """The frame of each of a person's texts, and how often they use each function word or mark."""

    frames: tuple[TextFrame, ...]
    function_words: Mapping[str, int] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.frames or min(frame.words for frame in self.frames) < 1:
            raise ValueError("it needs a frame, and each frame a word")

    @classmethod
    def of(cls, texts: Sequence[str]) -> Self:
        counts = collections.Counter(w for t in texts for w in function_words(Framed.of(t).body))
        english = is_english(texts)
        frames = sorted((TextFrame.of(text, english) for text in texts), key=dataclasses.astuple)
        return cls(tuple(frames), dict(sorted(counts.items())))

    def __add__(self, other: "Wording") -> "Wording":
        counts = collections.Counter(self.function_words) + collections.Counter(
            other.function_words
        )
        return Wording(self.frames + other.frames, dict(counts))

    def usual(self) -> list[TextFrame]:
        """The frames to write in: one for each opening that is most like all of the person's."""
        by_opening = collections.defaultdict(list)
        for frame in self.frames:
            by_opening[_opening_of(frame)].append(frame)
        likeness = {
            opening: sum(_likeness(opening, other) * len(by_opening[other]) for other in by_opening)
            for opening in by_opening
        }
        if (bare := (frozenset[str](), "")) in likeness:  # In a tie, articles are kept.
            likeness[bare] -= 1e-6
        best = max(likeness.values()) - 1e-9
        return [self._blend(by_opening[each]) for each in by_opening if likeness[each] > best]

    def summary(self) -> str:
        """Says in plain words how descriptions will be worded."""
        frame, *others = self.usual()
        starts = [f'"{each.start}"' for each in (frame, *others) if each.start]
        bare = '"a" or "an"' if frame.article else "no article"
        end = f'"{frame.closing.strip()}"' if frame.closing else "no full stop"
        common = collections.Counter(self.function_words).most_common()
        favourites = [f'"{word}"' for word, count in common if count > 1 and word.isalpha()][:4]
        summary = (
            f"The persona writes about {frame.words + len(frame.opening.split())} words, "
            f"{_CASES[frame.case]}. It begins with {' or '.join(starts[:3]) or bare}, and ends "
            f"with {end}."
        )
        if favourites:
            summary += f" Its commonest small words are {', '.join(favourites)}."
        return summary

    def _blend(self, alike: Sequence[TextFrame]) -> TextFrame:
        """The commonest of each part. Texts with this opening count thrice, since marks suit it."""
        votes = [*alike, *alike, *self.frames]
        case = _commonest(frame.case for frame in votes)
        spellings = [frame for frame in alike if frame.case == case] or alike
        return TextFrame(
            opening=_commonest(frame.opening for frame in spellings),
            article=_commonest(sorted((frame.article for frame in alike), key=lambda a: a != "a")),
            closing=_commonest(frame.closing for frame in votes),
            case=case,
            words=round(statistics.geometric_mean(frame.words for frame in self.frames)),
        )


def is_english(texts: Iterable[str]) -> bool:
    """False where the articles of other languages are common beside the small words of English.

    `language_of` needs more text than five examples, and a dictionary.
    """
    words = [word for text in texts for word in words_of(text)]
    foreign = sum(bool(_FOREIGN.fullmatch(word)) for word in words)
    return foreign <= sum(word in FUNCTION_WORDS["en"] and len(word) > 1 for word in words) / 2


def function_words(body: str) -> list[str]:
    """The function words and marks of a text without a frame, in lower case."""
    tokens = re.findall(r"\w+|[,;:&/(-]", masked(body).lower())
    return [token for token in tokens if token not in ("x", "xing")]


def _opening_of(frame: TextFrame) -> tuple[frozenset[str], str]:
    return frozenset(words_of(frame.opening)), "" if frame.opening else frame.article


def _likeness(one: Any, other: Any) -> float:
    if not one[0] or not other[0]:
        return _SAME_ARTICLE if one == other else _OTHER_ARTICLE * (one[0] == other[0])
    return len(one[0] & other[0]) / len(one[0] | other[0])


def _commonest(values: Iterable[_Value]) -> _Value:
    return collections.Counter(values).most_common(1)[0][0]


def _case_of(text: str) -> Case:
    words = [
        word for word in re.findall(r"[^\W\d_][\w'’]*", text) if not _SMALL_WORDS.fullmatch(word)
    ]
    if text.isupper() and len("".join(words)) > 3:
        return "upper"
    if len(words) > 2 and all(word[0].isupper() for word in words):
        return "title"
    return "lower" if next(filter(str.isalpha, text), "").islower() else "sentence"


def _in_case(text: str, case: Case) -> str:
    if case == "title":
        return " ".join(
            w if _SMALL_WORDS.fullmatch(w) else _capitalized(w) for w in text.split(" ")
        )
    return {"lower": text.lower(), "upper": text.upper()}.get(case, text)


def _capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]
