"""A caption's gazing sequence: the regions that its nouns name, in the order of naming."""

import collections
import functools
import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from deper_jax.data.text import lexicon
from deper_jax.data.text.vocabulary import words_of

_LONGEST = 5  # Words in a name.


class Mention(NamedTuple):
    """A name in a caption, with the index of the region that it refers to."""

    name: str
    region: int


def ground(caption: str, labels: Sequence[str]) -> list[Mention]:
    """Returns the regions that a caption names, in order.

    A name takes the first region of its class, and a class counts once. A label may hold several
    names, parted by commas. Other names are known for COCO's classes.
    """
    called, mentions = _regions_by_name(tuple(labels)), {}
    for name in _nouns(words_of(re.sub(r"['’]s\b", "", caption)), called):
        if name in called and called[name] not in mentions:
            mentions[called[name]] = Mention(name, called[name])
    return list(mentions.values())


def is_person(label: str) -> bool:
    """Whether a label names a person, as "man" and "skier" do."""
    return any("person" in _classes().get(name, ()) for name in _own_names(label))


@functools.lru_cache(maxsize=1)
def _regions_by_name(labels: tuple[str, ...]) -> dict[str, int]:
    called: dict[str, int] = {}
    for names in (_own_names, _other_names):
        for region, label in enumerate(labels):
            for name in names(label):
                called.setdefault(name, region)
    return called


def _nouns(words: list[str], names: Container[str]) -> Iterator[str]:
    """Yields the nouns among `words` that are in `names` or in the lexicon.

    The longest name wins, so that a hot dog is no dog.
    """

    def name_at(start: int) -> str:
        phrases = (" ".join(words[start : start + length]) for length in range(_LONGEST, 0, -1))
        return next((each for each in phrases if each in names or each in _classes()), "")

    start = 0
    while start < len(words):
        name = name_at(start)
        start += name.count(" ") + 1
        following = words[start] if start < len(words) else ""
        if name in lexicon.ADJECTIVES:
            qualifies = following in lexicon.HEADS or following == "of" or bool(name_at(start))
        else:
            plural = name.endswith("s") and not name.endswith(("ss", "us"))
            qualifies = following in lexicon.HEADS and not plural and not is_person(name)
        if name and not qualifies:
            yield name


@functools.cache
def _own_names(label: str) -> tuple[str, ...]:
    names = (" ".join(words_of(name)) for name in label.split(",") if not name.startswith("#"))
    return tuple(form for name in names if name for form in _forms(name))


@functools.cache
def _other_names(label: str) -> tuple[str, ...]:
    """Returns the names that the lexicon adds to a label's own.

    A label such as "aeroplane" has its class's names. A "man" is a person, but no woman.
    """
    own = _own_names(label)
    if known := [name for name in own if name in lexicon.NAMES]:
        others = [other for name in known for other in lexicon.NAMES[name]]
    else:
        known = [kinds[0] for name in own if len(kinds := _classes().get(name, [])) == 1]
        others = known + [
            other for name in known if name != "person" for other in lexicon.NAMES[name]
        ]
    return tuple(form for other in others for form in _forms(other))


@functools.cache
def _classes() -> dict[str, list[str]]:
    classes = collections.defaultdict(list)
    for label, others in lexicon.NAMES.items():
        for name in (label, *others):
            for form in _forms(name):
                classes[form].append(label)
    return dict(classes)


def _forms(name: str) -> tuple[str, ...]:
    """The name and its plurals."""
    if name.endswith("man") and name != "human":
        plural = f"{name[:-3]}men"
    elif name.endswith(("s", "x", "ch", "sh", "o")):
        plural = f"{name}es"
    elif name.endswith(("f", "fe")):
        plural = f"{name.removesuffix('e')[:-1]}ves"
    elif name.endswith("y") and name[-2:-1] not in "aeiou":
        plural = f"{name[:-1]}ies"
    else:
        plural = f"{name}s"
    return tuple(
        dict.fromkeys((name, f"{name}s", plural, lexicon.IRREGULAR_PLURALS.get(name, plural)))
    )
