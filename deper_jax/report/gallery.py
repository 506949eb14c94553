"""Pictures with their descriptions: a fair sample, and the worst cases."""

import base64
import io
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from PIL import Image

from deper_jax.data.files import digest
from deper_jax.data.images import ImageError, open_image
from deper_jax.report.contents import ScoredTrial
from deper_jax.report.trajectory_shapes import Overlay, overlay

WIDTH = 400

_MOST_PICTURES = 8
_MOST_FAILURES = 4
_MOST_PEOPLE = 40  # on one picture
_MOST_DESCRIPTIONS = 120
_MOST_BYTES = 40_000  # of one picture
_HEIGHTS = (80, 640)  # A picture beyond these shapes is stretched.

T = TypeVar("T")


class GalleryCard(NamedTuple):
    """One description, with its real and its reconstructed trajectory."""

    description: ScoredTrial
    real: Overlay | None
    reconstructed: Overlay | None


class Picture(NamedTuple):
    """A thumbnail and the descriptions that are shown with it."""

    name: str
    height: int
    jpeg: str | None  # In base 64, or None with a `problem`.
    problem: str | None
    cards: list[GalleryCard]
    people: int  # Before any were left out.


def gallery(descriptions: Sequence[ScoredTrial]) -> list[Picture]:
    """Some pictures with everyone's descriptions. Scores play no part in the choice."""
    by_picture = defaultdict(list)
    for description in descriptions:
        by_picture[description.name].append(description)
    # Pictures that several people described come first, since they show the differences.
    names = sorted(by_picture, key=lambda name: (len(by_picture[name]) == 1, digest(name)))
    turns = in_turns((trial.group, name) for name in names for trial in by_picture[name])

    pictures, room = [], _MOST_DESCRIPTIONS
    for name in list(dict.fromkeys(turns))[:_MOST_PICTURES]:
        room -= min(len(by_picture[name]), _MOST_PEOPLE)
        if room >= 0:
            pictures.append(_picture(by_picture[name]))
    return pictures


def failures(descriptions: Sequence[ScoredTrial]) -> tuple[str, list[Picture]] | None:
    """The measure that ranked them and each group's worst descriptions, if any has a score."""

    def score(trial: ScoredTrial, key: str) -> float:
        value = trial.scores.get(key)
        return math.inf if value is None or math.isnan(value) else value

    for key in ("cider", "rouge_l"):
        if scored := [trial for trial in descriptions if score(trial, key) < math.inf]:
            # Many have no CIDEr at all, and ROUGE-L tells those apart.
            scored.sort(key=lambda t: (score(t, key), score(t, "rouge_l"), t.name, t.subject))
            worst = in_turns((trial.group, trial) for trial in scored)[:_MOST_FAILURES]
            return key, [_picture([trial]) for trial in worst]
    return None


def _picture(trials: Sequence[ScoredTrial]) -> Picture:
    jpeg, problem, height = None, None, WIDTH * 3 // 4
    try:
        image = open_image(trials[0].image)
    except ImageError as error:
        problem = error.problem
    else:
        height, jpeg = thumbnail(image)
    turns = in_turns((trial.group, trial) for trial in sorted(trials, key=lambda t: t.subject))
    cards = [
        GalleryCard(
            t, overlay(t.trajectory, WIDTH, height), overlay(t.reconstructed, WIDTH, height)
        )
        for t in turns[:_MOST_PEOPLE]
    ]
    return Picture(trials[0].name, height, jpeg, problem, cards, len(trials))


def thumbnail(image: Image.Image) -> tuple[int, str]:
    """Returns the picture's height at WIDTH, and a JPEG of that size in base 64."""
    height = min(max(round(WIDTH * image.height / image.width), _HEIGHTS[0]), _HEIGHTS[1])
    return height, base64.b64encode(_jpeg(image.resize((WIDTH, height), reducing_gap=2))).decode()


def _jpeg(image: Image.Image) -> bytes:
    for quality in (72, 50, 30, 15, 5):
        file = io.BytesIO()
        image.save(file, "JPEG", quality=quality, optimize=True)
        if file.tell() <= _MOST_BYTES:
            break
    return file.getvalue()


def in_turns(grouped: Iterable[tuple[str, T]]) -> list[T]:
    """One from each group in turn, so that a short sample holds every group."""
    queues = defaultdict(list)
    for group, each in grouped:
        queues[group].append(each)
    turns = itertools.zip_longest(*(queues[group] for group in sorted(queues)))
    return [each for turn in turns for each in turn if each is not None]
