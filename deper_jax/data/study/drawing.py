"""Draws the simulated study's pictures: a few large things under a plain sky."""

import dataclasses
import math
from collections.abc import Iterable

from PIL import Image, ImageDraw

SIDE = 384
COLOURS = {
    "house": ("red", "blue", "yellow"),
    "tree": ("green",),
    "sun": ("yellow",),
    "car": ("red", "blue", "yellow"),
    "balloon": ("red", "blue", "purple"),
}

_CANVAS = 3 * SIDE  # Drawn large and scaled down, for smooth edges.
_GROUND = 0.84
_PAINT = {
    "red": "#e02b27",
    "blue": "#1f5fd6",
    "yellow": "#ffd21f",
    "green": "#1f9138",
    "purple": "#8e3bc4",
}
_INK, _WOOD, _GLASS = "#2d2a32", "#7a4a25", "#f2fbff"


@dataclasses.dataclass(frozen=True)
class Thing:
    """An object in a scene. It fills a square of side `size` around (x, y), in fractions."""

    kind: str
    colour: str
    x: float
    size: float

    @property
    def y(self) -> float:
        return {"sun": 0.24, "balloon": 0.36}.get(self.kind, _GROUND - self.size / 2)


def draw_scene(things: Iterable[Thing]) -> Image.Image:
    image = Image.new("RGB", (_CANVAS, _CANVAS), "#d9f0ff")
    draw = ImageDraw.Draw(image)
    draw.rectangle((0, 0.76 * _CANVAS, _CANVAS, _CANVAS), "#b5dd8f")
    painters = {"house": _house, "tree": _tree, "sun": _sun, "car": _car, "balloon": _balloon}
    for thing in things:
        painters[thing.kind](_Pen(draw, thing), _PAINT[thing.colour])
    return image.resize((SIDE, SIDE), Image.Resampling.LANCZOS)


@dataclasses.dataclass(frozen=True)
class _Pen:
    """Draws in a thing's own square, where x and y run from 0 to 1."""

    draw: ImageDraw.ImageDraw
    thing: Thing

    def polygon(self, fill: str, *xy: float) -> None:
        self.draw.polygon(self._pixels(xy), fill, _INK, width=4)

    def box(self, fill: str, *xy: float, radius: int = 0) -> None:
        self.draw.rounded_rectangle(self._pixels(xy), radius, fill, _INK, width=4)

    def oval(self, fill: str, *xy: float, outline: str | None = _INK) -> None:
        self.draw.ellipse(self._pixels(xy), fill, outline, width=4)

    def line(self, fill: str, *xy: float, width: int = 5) -> None:
        self.draw.line(self._pixels(xy), fill, width, joint="curve")

    def _pixels(self, xy: tuple[float, ...]) -> list[float]:
        centre, size = (self.thing.x, self.thing.y), self.thing.size
        return [round((centre[i % 2] + (v - 0.5) * size) * _CANVAS) for i, v in enumerate(xy)]


def _house(pen: _Pen, paint: str) -> None:
    pen.box(_WOOD, 0.68, 0.06, 0.8, 0.35)
    pen.box(paint, 0.1, 0.42, 0.9, 1)
    pen.polygon(paint, 0, 0.42, 0.5, 0, 1, 0.42)
    pen.box(_WOOD, 0.2, 0.62, 0.42, 1)
    pen.box(_GLASS, 0.54, 0.56, 0.8, 0.82)
    pen.line(_INK, 0.67, 0.56, 0.67, 0.82)
    pen.line(_INK, 0.54, 0.69, 0.8, 0.69)


def _tree(pen: _Pen, paint: str) -> None:
    pen.polygon(_WOOD, 0.44, 0.5, 0.56, 0.5, 0.6, 1, 0.4, 1)
    for x, y in ((0.5, 0.2), (0.3, 0.28), (0.7, 0.28), (0.24, 0.46), (0.76, 0.46), (0.5, 0.46)):
        pen.oval(paint, x - 0.21, y - 0.2, x + 0.21, y + 0.2, outline=None)


def _sun(pen: _Pen, paint: str) -> None:
    for ray in range(12):
        dx, dy = math.cos(ray * math.pi / 6), math.sin(ray * math.pi / 6)
        pen.line("#ffb81f", 0.5 + dx / 3, 0.5 + dy / 3, 0.5 + dx / 2, 0.5 + dy / 2, width=16)
    pen.oval(paint, 0.21, 0.21, 0.79, 0.79, outline="#ffb81f")


def _car(pen: _Pen, paint: str) -> None:
    pen.polygon(paint, 0.14, 0.64, 0.27, 0.38, 0.66, 0.38, 0.83, 0.64)
    pen.polygon(_GLASS, 0.23, 0.61, 0.31, 0.44, 0.45, 0.44, 0.45, 0.61)
    pen.polygon(_GLASS, 0.5, 0.61, 0.5, 0.44, 0.63, 0.44, 0.74, 0.61)
    pen.box(paint, 0, 0.62, 1, 0.88, radius=24)
    pen.oval(_GLASS, 0.9, 0.67, 0.97, 0.74)
    for x in (0.24, 0.76):
        pen.oval(_INK, x - 0.12, 0.76, x + 0.12, 1)
        pen.oval("#c9ccd1", x - 0.06, 0.82, x + 0.06, 0.94)


def _balloon(pen: _Pen, paint: str) -> None:
    pen.line(_INK, 0.5, 0.8, 0.46, 0.95, 0.54, 1.1, 0.48, 1.3)
    pen.polygon(paint, 0.5, 0.74, 0.44, 0.86, 0.56, 0.86)
    pen.oval(paint, 0.17, 0, 0.83, 0.8)
    pen.oval(_GLASS, 0.3, 0.14, 0.39, 0.3, outline=None)
