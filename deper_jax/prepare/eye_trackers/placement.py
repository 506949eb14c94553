"""Turns positions on a screen into fractions of the picture. The placement is never guessed."""

import dataclasses
import functools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from PIL import ExifTags, Image

from deper_jax.data.images import image_size
from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.export import Export, Fixation, Frame, Rectangle, Size

ORIGINS = ("top-left", "bottom-left", "center")

_PLACEMENTS = {
    "fit": "as large as fits, with bars (fit)",
    "stretch": "over the whole screen (stretch)",
    "center": "centred, at their own size (center)",
}
_CHOICES = (
    "fit (as large as fits, with bars), stretch (over the whole screen), "
    "center (at its own size) or X,Y,W,H (its left, top, width and height in pixels)"
)


@dataclasses.dataclass(frozen=True)
class ScreenSetup:
    """What the user says about the screen, and about where the pictures were on it.

    Attributes:
        placement: `fit`, `stretch`, `center`, a rectangle, or `image` for positions that are
            measured on the picture itself.
        origin: `top-left`, or with y upwards `bottom-left` or `center`.
    """

    screen: Size | None = None
    placement: str | Rectangle | None = None
    origin: str | None = None

    @classmethod
    def parse(
        cls,
        screen: str | Sequence[float] | None,
        placement: str | Sequence[float] | None,
        origin: str | None,
    ) -> Self:
        """Takes the options as they are typed on the command line, or as numbers."""
        size, place = None, None
        if screen is not None:
            width, height = _numbers(screen, 2, "--screen", "a size in pixels, such as 1920x1080")
            size = width, height
        word = placement.lower().replace("centre", "center") if isinstance(placement, str) else ""
        if word in (*_PLACEMENTS, "image"):
            return cls(size, word, origin)
        if placement is not None:
            example = "fit, stretch, center, image or a rectangle such as 240,0,1440,1080"
            left, top, width, height = _numbers(placement, 4, "--placement", example)
            place = left, top, width, height
        return cls(size, place, origin)


def _numbers(given: str | Sequence[float], count: int, option: str, expected: str) -> list[float]:
    """Reads `count` numbers, of which the last two are a width and a height."""
    try:
        numbers = list(map(float, re.split("[xX×,]", given) if isinstance(given, str) else given))
    except (TypeError, ValueError):
        numbers = []
    if len(numbers) != count or not math.isfinite(sum(numbers)) or min(numbers[-2:]) <= 0:
        raise DeperError(f"{option} is {given!r}, which is not {expected}.")
    return numbers


def rectangle(placement: str, screen: Size, picture: Size) -> Rectangle:
    """Works out where a picture is that was shown by `fit`, `stretch` or `center`."""
    if placement == "stretch":
        return 0, 0, *screen
    scale = min(screen[0] / picture[0], screen[1] / picture[1]) if placement == "fit" else 1
    width, height = picture[0] * scale, picture[1] * scale
    return (screen[0] - width) / 2, (screen[1] - height) / 2, width, height


class PictureMapper:
    """Puts one export's fixations on their pictures.

    Attributes:
        assumptions: Sentences on the screen and placement that were used so far.
    """

    def __init__(self, export: Export, setup: ScreenSetup) -> None:
        self._export, self._origin = export, setup.origin or export.origin
        self._screen, self._placement = setup.screen or export.screen, setup.placement
        self._screen_source = "--screen" if setup.screen else "the export"
        self.assumptions: dict[str, None] = {}
        self._zoom = 1.0, 1.0
        own_surface = export.frame is Frame.SURFACE and export.named_after_image
        if export.frame is Frame.PICTURE:
            self._placement = "image"
        elif setup == ScreenSetup(origin=setup.origin) and (
            export.frame is Frame.REFERENCE or (own_surface and export.kind.startswith("Pupil"))
        ):
            self._assume("The surface or reference image was taken to be the picture.")
            self._placement = "stretch" if export.screen else "image"
        if (given := setup.screen) and (stated := export.screen) and given != stated:
            if export.frame is Frame.REFERENCE and setup.placement != "image":
                self._zoom = given[0] / stated[0], given[1] / stated[1]
                self._assume(f"The reference image, of {_size(stated)}, was scaled to the screen.")
            elif self._placement in _PLACEMENTS:
                raise DeperError(
                    f"--screen is {_size(given)}, but {export.path} says {_size(stated)}. Leave "
                    "--screen out or, if the export is wrong, give --placement as X,Y,W,H."
                )

    def is_off_screen(self, fixation: Fixation) -> bool:
        """Whether a position in pixels lies outside the screen, where that is known."""
        if not self._screen or not self._export.pixels or self._placement == "image":
            return False
        x, y = fixation.x * self._zoom[0], fixation.y * self._zoom[1]
        x, y = self._from_top_left(x, y, self._screen)
        return not (0 <= x <= self._screen[0] and 0 <= y <= self._screen[1])

    def suggests_center(self, fixation: Fixation) -> bool:
        """Whether a position is negative, as most are when the origin is really the centre."""
        return self._origin != "center" and min(fixation.x, fixation.y) < 0

    def place(self, fixation: Fixation, picture: Path) -> tuple[float, float]:
        """Returns the fixation's position in fractions of the picture, which it may have missed."""
        x, y = fixation.x * self._zoom[0], fixation.y * self._zoom[1]
        if self._origin != "top-left":
            self._assume(f"The origin was the {self._origin}, and y ran upwards.")
        if self._placement == "image":
            self._assume("Positions were measured on the picture itself.")
        elif self._placement == "stretch" and not self._export.pixels:
            self._assume(f"Pictures were shown {_PLACEMENTS['stretch']}.")
        if not self._export.pixels and self._placement in ("image", "stretch"):
            frame, shown_at = (1.0, 1.0), (0.0, 0.0, 1.0, 1.0)
            return _within(shown_at, *self._from_top_left(x, y, frame))
        if self._placement == "image":
            frame = picture_size(picture)
            return _within((0, 0, *frame), *self._from_top_left(x, y, frame))
        shown_at = self._shown_at(fixation, picture)
        if self._export.frame is Frame.MEDIA:
            return _within((0, 0, *shown_at[2:]), *self._from_top_left(x, y, shown_at[2:]))
        if not self._export.pixels:
            width, height = self._known_screen()
            x, y = self._from_top_left(x, y, (1, 1))
            x, y = x * width, y * height
        elif self._origin != "top-left":
            x, y = self._from_top_left(x, y, self._known_screen())
        return _within(shown_at, x, y)

    def _from_top_left(self, x: float, y: float, frame: Size) -> tuple[float, float]:
        if self._origin == "center":
            return frame[0] / 2 + x, frame[1] / 2 - y
        return x, frame[1] - y if self._origin == "bottom-left" else y

    def _shown_at(self, fixation: Fixation, picture: Path) -> Rectangle:
        stated, given = fixation.shown_at, self._placement
        if given is None:
            if stated:
                self._assume("Pictures were where the export says.")
                return stated
            surface = ", or image if positions are measured on the picture itself"
            raise DeperError(
                f"{self._export.path} does not say where {picture.name} was on the screen. "
                f"Give --placement {_CHOICES}{surface * (self._export.frame is not Frame.SCREEN)}."
                + ("" if self._screen else " Give the screen's size too, as --screen 1920x1080.")
            )
        if not isinstance(given, str):
            self._assume(
                f"Pictures were {_size(given[2:])} pixels, from ({given[0]:g}, {given[1]:g})."
            )
            return given
        shown_at = rectangle(given, self._known_screen(), picture_size(picture))
        if stated and math.dist(stated, shown_at) > 5:
            raise DeperError(
                f"{self._export.path}, row {fixation.row}: the export puts {picture.name} at "
                f"{_corners(stated)}, but --placement {given} puts it at {_corners(shown_at)}. "
                "Leave --placement out or, if the export is wrong, give it as X,Y,W,H."
            )
        self._assume(f"Pictures were shown {_PLACEMENTS[given]}.")
        return shown_at

    def _known_screen(self) -> Size:
        if self._screen is None:
            raise DeperError(
                f"{self._export.path} does not give the screen's size. "
                "Give it in pixels, as in --screen 1920x1080."
            )
        self._assume(f"The screen was {_size(self._screen)}, according to {self._screen_source}.")
        return self._screen

    def _assume(self, text: str) -> None:
        self.assumptions[text] = None


def picture_size(path: Path) -> Size:
    """Returns the width and height of a picture when it is upright."""
    stat = path.stat()
    return _picture_size(path, stat.st_size, stat.st_mtime_ns)


@functools.lru_cache(2**16)
def _picture_size(path: Path, *version: int) -> Size:
    with Image.open(path) as image:
        if image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
            return image.size  # Without decoding it.
    return image_size(path)


def _within(shown_at: Rectangle, x: float, y: float) -> tuple[float, float]:
    left, top, width, height = shown_at
    return round((x - left) / width, 6), round((y - top) / height, 6)


def _size(size: Size) -> str:
    return f"{size[0]:g}x{size[1]:g}"


def _corners(shown_at: Rectangle) -> str:
    return ",".join(f"{number:.0f}" for number in shown_at)
