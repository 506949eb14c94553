"""From positions on a screen to fractions of the picture. The placement is never guessed."""

import dataclasses
import functools
import math
from pathlib import Path

from PIL import ExifTags, Image

from deper_jax.data.images import image_size
from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.export import Export, Fixation, Frame, Rectangle, Size

_CHOICES = (
    "fit (as large as fits, with bars), stretch (over the whole screen), "
    "center (at its own size) or X,Y,W,H (its left, top, width and height in pixels)"
)


@dataclasses.dataclass(frozen=True)
class Display:
    """What the user says about the screen. It wins over what an export says.

    Attributes:
        placement: `fit`, `stretch`, `center`, a rectangle, or `image` for positions that are
            measured on the picture itself.
        origin: `top-left`, or with y upwards `bottom-left` or `center`.
    """

    screen: Size | None = None
    placement: str | Rectangle | None = None
    origin: str | None = None


def rectangle(placement: str, screen: Size, picture: Size) -> Rectangle:
    """Where a picture is that was shown by `fit`, `stretch` or `center`."""
    if placement == "stretch":
        return 0, 0, *screen
    scale = min(screen[0] / picture[0], screen[1] / picture[1]) if placement == "fit" else 1
    width, height = picture[0] * scale, picture[1] * scale
    return (screen[0] - width) / 2, (screen[1] - height) / 2, width, height


class Placer:
    """Places one export's fixations. `notes` gathers what the user should know about it."""

    def __init__(self, export: Export, display: Display) -> None:
        self._export, self._origin = export, display.origin or export.origin
        self._screen, self._placement = display.screen or export.screen, display.placement
        self.notes: dict[str, None] = {}
        self._zoom = 1.0, 1.0
        if (given := display.screen) and (stated := export.screen) and given != stated:
            if export.frame is Frame.REFERENCE and display.placement != "image":
                self._zoom = given[0] / stated[0], given[1] / stated[1]
                self._note(f"The reference image, of {_size(stated)}, was scaled to the screen.")
            else:
                self._note(
                    f"Warning: --screen {_size(given)} was used, "
                    f"but the export says {_size(stated)}."
                )
        own_surface = export.frame is Frame.SURFACE and export.named_after_image
        if export.frame is Frame.PICTURE:
            if display.placement not in (None, "image"):
                self._note("Positions are on the picture already, so --placement was not needed.")
            self._placement = "image"
        elif display == Display(origin=display.origin) and (
            export.frame is Frame.REFERENCE or (own_surface and export.kind.startswith("Pupil"))
        ):
            self._note("The surface or reference image was taken to be the picture.")
            self._placement = "stretch" if export.screen else "image"

    def place(self, fixation: Fixation, picture: Path) -> tuple[float, float]:
        x, y = fixation.x * self._zoom[0], fixation.y * self._zoom[1]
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
                return stated
            surface = ", or image if positions are measured on the picture itself"
            raise DeperError(
                f"{self._export.path} does not say where {picture.name} was on the screen. "
                f"Give --placement {_CHOICES}{surface * (self._export.frame is not Frame.SCREEN)}."
                + ("" if self._screen else " Give the screen's size too, as --screen 1920x1080.")
            )
        if isinstance(given, str):
            given = rectangle(given, self._known_screen(), picture_size(picture))
        if stated and math.dist(stated, given) > 5:
            self._note("Warning: --placement was used, but the export puts pictures elsewhere.")
        return given

    def _known_screen(self) -> Size:
        if self._screen is None:
            raise DeperError(
                f"{self._export.path} does not give the screen's size. "
                "Give it in pixels, as in --screen 1920x1080."
            )
        return self._screen

    def _note(self, text: str) -> None:
        self.notes[text] = None


def picture_size(path: Path) -> Size:
    """The upright width and height."""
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
