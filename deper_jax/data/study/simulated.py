"""A small study of drawn scenes, described by simulated viewers who differ in known ways."""

import csv
import dataclasses
import io
import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from deper_jax.data.files import write_atomically
from deper_jax.data.study.drawing import COLOURS, Thing, draw_scene

_SPLITS = ("train",) * 10 + ("val",) + ("test",) * 3
_SUPPORT = 5


@dataclasses.dataclass(frozen=True)
class Viewer:
    """A simulated viewer.

    Attributes:
        name: The subject id.
        manner: A short phrase for printing.
        order: The order in which things are looked at and named.
        detail: Whether all things are named, all with their colours, or only the first, with its.
        opening: The sentence's first words. Without any, the viewer gives a bare list.
        dwell: The typical fixation, in seconds.
        seen: Whether the viewer has training rows.
    """

    name: str
    manner: str
    order: Literal["rightward", "leftward", "largest"]
    detail: Literal["names", "colours", "first"]
    opening: str
    dwell: float
    seen: bool = True

    def look(self, things: Sequence[Thing]) -> list[Thing]:
        """Returns the things that the viewer looks at and names, in order."""
        keys: dict[str, Callable[[Thing], float]] = {
            "rightward": lambda thing: thing.x,
            "leftward": lambda thing: -thing.x,
            "largest": lambda thing: -thing.size,
        }
        return sorted(things, key=keys[self.order])[: 1 if self.detail == "first" else None]

    def describe(self, things: Sequence[Thing]) -> str:
        names = [
            thing.kind if self.detail == "names" else f"{thing.colour} {thing.kind}"
            for thing in self.look(things)
        ]
        if not self.opening:
            return f"{', '.join(names).capitalize()}."
        *others, last = (f"a {name}" for name in names)
        return f"{self.opening} {', '.join(others)}{' and ' if others else ''}{last}."


VIEWERS = (
    Viewer("terse", "a bare list, left to right", "rightward", "names", "", 0.15),
    Viewer("vivid", '"I see", with colours, left to right', "rightward", "colours", "I see", 0.45),
    Viewer("plain", '"There is", right to left', "leftward", "names", "There is", 0.25),
    Viewer("focused", "only the largest thing", "largest", "first", "A picture of", 0.8),
    Viewer("listing", "a list with colours, right to left", "leftward", "colours", "", 0.35),
    Viewer("casual", '"I see", largest first', "largest", "names", "I see", 0.2),
    Viewer(
        "newcomer",
        '"I see", with colours, largest first',
        "largest",
        "colours",
        "I see",
        0.5,
        False,
    ),
)


def draw_study(folder: str | os.PathLike[str], seed: int = 0) -> None:
    """Writes the simulated study: `images/`, `descriptions.csv` and `fixations.csv`.

    One seed always gives the same files.
    """
    folder = Path(folder)
    rng = random.Random(seed)
    descriptions: list[tuple] = [("subject", "image", "description", "split")]
    fixations: list[tuple] = [("subject", "image", "x", "y", "start", "duration")]
    for i, (things, split) in enumerate(zip(_scenes(rng), _SPLITS, strict=True)):
        image = f"scene{i + 1:02}.png"
        png = io.BytesIO()
        draw_scene(things).save(png, "PNG")
        write_atomically(folder / "images" / image, png.getvalue())
        for viewer in VIEWERS:
            if viewer.seen or split == "test" or i < _SUPPORT:
                role = split if viewer.seen or split == "test" else "support"
                descriptions.append((viewer.name, image, viewer.describe(things), role))
                fixations += [(viewer.name, image, *row) for row in _gaze(viewer, things, rng)]
    for name, rows in (("fixations.csv", fixations), ("descriptions.csv", descriptions)):
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        write_atomically(folder / name, text.getvalue())


def _scenes(rng: random.Random) -> list[list[Thing]]:
    """Different trios of things, dealt so that every kind is common among the training scenes."""
    uses = dict.fromkeys(COLOURS, 0)
    dealt: set[tuple[str, ...]] = set()
    scenes: list[list[Thing]] = []
    while len(scenes) < len(_SPLITS):
        rarest = sorted(uses, key=lambda kind: uses[kind] + 2 * rng.random())[:3]
        kinds = tuple(rng.sample(rarest, 3))
        if kinds in dealt:
            continue
        dealt.add(kinds)
        uses.update({kind: uses[kind] + 1 for kind in kinds})
        things, left = [], 0.02
        for kind, size in zip(kinds, rng.sample([0.4, 0.28, 0.24], 3), strict=True):
            things.append(Thing(kind, rng.choice(COLOURS[kind]), left + size / 2, size))
            left += size + 0.02
        scenes.append(things)
    return scenes


def _gaze(viewer: Viewer, things: Sequence[Thing], rng: random.Random) -> list[tuple[float, ...]]:
    """Two fixations on each thing that the viewer names, as (x, y, start, duration)."""
    rows, start = [], 0.0
    for thing in viewer.look(things):
        for _ in range(2):
            x, y = (centre + rng.uniform(-0.03, 0.03) for centre in (thing.x, thing.y))
            duration = viewer.dwell * rng.uniform(0.85, 1.15)
            rows.append(tuple(round(value, 3) for value in (x, y, start, duration)))
            start += duration + 0.04
    return rows
