"""The COCO classes that an English text says are in its picture."""

import collections
import functools
import re
from collections.abc import Iterator

from deper_jax.data.text import lexicon
from deper_jax.data.text.function_words import FUNCTION_WORDS
from deper_jax.data.text.grounding import forms_of, longest_names
from deper_jax.data.text.vocabulary import words_of

Claim = frozenset[str]  # Classes, any of which would make it true: a "bike" may be a motorcycle.


def _names(text: str) -> frozenset[str]:
    return frozenset(name.replace("-", " ") for name in text.split())


# The lexicon guesses which region a word means. These guesses are too loose to call a text false.
_TOO_LOOSE = _names(
    """he she team couple family audience friend animal vehicle shuttle trolley subway vessel
    street-light streetlight red-light sign meter bag disc disk ski board baseball football
    basketball volleyball softball parasail glove glass-of wine coffee drink sub sausage plant goat
    basin jet batter pitcher cook"""
)
_MORE_NAMES = {
    "person": "baseball-player snow-boarder skate-boarder bellhop waiter waitress",
    "airplane": "jet",
    "bus": "double-decker-bus",
    "train": "subway-car rail-car railroad-car cable-car trolley-car street-car",
    "truck": "tow-truck truck-bed flat-bed suv",
    "sports ball": "tennis-ball soccer-ball",
    "toilet": "toilet-bowl toilet-seat",
    "tv": "computer computer-screen",
    "keyboard": "computer",
    "remote": "tv-remote television-remote",
    "baseball bat": "base-ball-bat",
    "clock": "clock-tower",
    "dining table": "desk",
    "hair drier": "hair-dryer blow-dryer",
    "cake": "cup-cake",
    "teddy bear": "toy-bear",
}
# These hold a class's name, and are something else.
_NO_OBJECTS = _names(
    """jet-ski flower-bed river-bed bed-of orange-juice apple-juice mouse-pad car-seat sea-horse
    cowboy-hat cowboy-boot pilot-light bowling-ball stuffed-dog stuffed-cat stuffed-elephant
    toy-car toy-truck toy-train motor-home telephone-pole telephone-line telephone-wire"""
)
# Beside an animal, these are no claim of a person: "an elephant and her baby".
_KIN = _names("baby adult male female mother mom father parent youngster infant")
_ANIMALS = _names("bird cat dog horse sheep cow elephant bear zebra giraffe")
_BEFORE_THE_FRUIT = _names("a an the one sliced peeled cut half ripe fresh")
_AFTER_THE_FRUIT = _names("slice slices wedge wedges peel half halves sits sitting")
_COLOURS = _names("black white grey gray red yellow green blue purple pink brown silver gold")
_CLAUSES = re.compile(r"[.,;:!?()\n]")


def claims(text: str) -> set[Claim]:
    """Returns what a text claims to be there. A "train station" or an "orange cat" is one thing."""
    found = [
        (name, _classes()[name])
        for clause in _clauses(text)
        for name in _asserted(clause)
        if _classes()[name]
    ]
    beside_animal = any(claim <= _ANIMALS for _, claim in found)
    return {claim for name, claim in found if not (beside_animal and _singular(name) in _KIN)}


def things_named(text: str) -> set[str]:
    """Returns the text's own words, in the singular, for the things that it claims to be there."""
    names = (name for clause in _clauses(text) for name in _asserted(clause))
    return {_singular(name) for name in names if _classes()[name]}


def classes_mentioned(text: str) -> set[str]:
    """Returns each class that a person's caption gives grounds for, even as in "train station"."""
    return {
        kind
        for words in _clauses(text)
        for start, name in longest_names(words, _classes())
        if name != "orange" or _is_fruit(words, start)
        for kind in _classes()[name]
    }


def classes_labelled(label: str) -> Claim:
    """Returns the classes that a box's label stands for, such as "couch" for "sofa"."""
    name = " ".join(words_of(label))
    return frozenset([name]) if name in lexicon.NAMES else _classes().get(name, frozenset())


def _clauses(text: str) -> Iterator[list[str]]:
    return map(words_of, _CLAUSES.split(re.sub(r"['’]s\b", "", text)))


def _asserted(words: list[str]) -> Iterator[str]:
    """Yields the names in a clause that neither qualify the next word nor are denied."""
    names = dict(longest_names(words, _classes()))
    for start, name in names.items():
        end = start + name.count(" ") + 1
        following = words[end] if end < len(words) else ""
        if {"no", "without"} & set(words[max(0, start - 1) : start]):
            continue
        if name == "orange":
            qualifies = not _is_fruit(words, start)
        elif name in lexicon.ADJECTIVES:
            qualifies = end in names or following in lexicon.HEADS
        else:
            is_plural = _singular(name) != name
            is_person = "person" in _classes()[name]
            qualifies = following in lexicon.HEADS and not is_plural and not is_person
        if not qualifies:
            yield name


def _is_fruit(words: list[str], place: int) -> bool:
    """Tells "an orange on a plate" from "an orange shirt" and "dressed in orange"."""
    before, after = words[place - 1] if place else "", [*words[place + 1 : place + 3], ""]
    if after[0] in _AFTER_THE_FRUIT:
        return True
    ends_phrase = not after[0] or (after[0] in FUNCTION_WORDS["en"] and after[0] != "one")
    return before in _BEFORE_THE_FRUIT and ends_phrase and _COLOURS.isdisjoint(after[1:2])


def _singular(name: str) -> str:
    return _singulars().get(name, name)


@functools.cache
def _singulars() -> dict[str, str]:
    return {form: name for name in _singular_classes() for form in forms_of(name)}


@functools.cache
def _singular_classes() -> dict[str, Claim]:
    classes: dict[str, set[str]] = collections.defaultdict(set, {n: set() for n in _NO_OBJECTS})
    for kind, names in lexicon.NAMES.items():
        for name in {kind, *names} - _TOO_LOOSE | _names(_MORE_NAMES.get(kind, "")):
            classes[name].add(kind)
    return {name: frozenset(classes[name]) for name in sorted(classes)}


@functools.cache
def _classes() -> dict[str, Claim]:
    return {form: _singular_classes()[name] for form, name in _singulars().items()}
