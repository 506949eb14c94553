"""Finding pictures, and opening them as people see them."""

import contextlib
import functools
import logging
import os
import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, TypeVar

import numpy as np
from PIL import ExifTags, Image, JpegImagePlugin, UnidentifiedImageError

from deper_jax.data.transparency import on_background
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 250_000_000

_FORMATS = [
    kind
    for kind in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "AVIF")
    if kind in Image.registered_extensions().values()
]
_HEIF_SUFFIXES = frozenset({".heic", ".heif", ".hif"})
IMAGE_SUFFIXES = _HEIF_SUFFIXES | frozenset(
    suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS
)
_OTHER_PICTURES = frozenset(
    {".arw", ".avif", ".cr2", ".cr3", ".dng", ".eps", ".jp2", ".jxl", ".nef"}
    | {".orf", ".psd", ".raf", ".rw2", ".svg", ".tga"}
).difference(IMAGE_SUFFIXES)

# What file servers, operating systems and archivers keep beside pictures: thumbnails, deleted
# files and snapshots.
_SYSTEM_NAMES = frozenset(
    {"@eadir", "@tmp", "@sharesnap", "#recycle", "#snapshot", "~snapshot", "@recycle", "@__thumb"}
    | {"@recently-snapshot", "@transcode", "$recycle.bin", "recycler", "system volume information"}
    | {"__macosx", "network trash folder", "temporary items", "lost+found"}
    | {"thumbs.db", "ehthumbs.db", "desktop.ini"}
)

# ImageOps.exif_transpose also rewrites the metadata, and fails on tags that it cannot write.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_NOISE, _SMOOTHED_NOISE = 48, 10  # Ranges of a colour channel, out of 255.
_warnings_lock = threading.Lock()

Picture = str | os.PathLike[str] | Image.Image
Name = TypeVar("Name", str, Path)


class ImageError(DeperError):
    """A picture that cannot be used. `problem` says why without naming the file."""

    def __init__(self, name: object, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"{self.name}: {self.problem}."


def open_image(source: Picture) -> Image.Image:
    """Returns the upright RGB image, with any transparency on a background that shows it.

    A JPEG of over `MAX_PIXELS` comes at a quarter of its width and height, so ask `image_size`
    for the size to which pixel coordinates refer.
    """
    with _opened(source) as image:
        if image.width * image.height > MAX_PIXELS:
            image.draft(None, (image.width // 4, image.height // 4))
        return _upright_rgb(image)


def image_size(source: Picture) -> tuple[int, int]:
    """Returns the full width and height of the upright image. Raises what `open_image` would."""
    with _opened(source) as image:
        if image is source or not isinstance(image, JpegImagePlugin.JpegImageFile):
            return _upright_rgb(image).size
        width, height = image.size
        image.draft(None, (1, 1))  # Decoding at an eighth of the size finds damage sooner.
        image.load()
        on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return (height, width) if on_its_side else (width, height)


def verify_image(path: Path) -> None:
    """Raises what `open_image` would, in less time."""
    image_size(path)


def embedded_xmp(path: Path) -> bytes:
    """Returns the XMP packet in a picture's own file, or nothing."""
    with _opened(path) as image:
        return image.info.get("xmp") or b""


def is_blank(image: Image.Image) -> bool:
    """Whether the picture is one flat colour, apart from the noise of a sensor or of JPEG."""
    image = open_image(image)
    return _range(image) <= _NOISE and _range(image.reduce(3)) <= _SMOOTHED_NOISE


def without_heif_twins(names: Sequence[Name]) -> Sequence[Name]:
    """Of the files that fit one name, a converted copy is meant before the phone's original."""
    return [name for name in names if Path(name).suffix.lower() not in _HEIF_SUFFIXES] or names


def _range(image: Image.Image) -> int:
    return max(high - low for low, high in image.getextrema())  # type: ignore[misc]


def find_images(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Returns the files as given, with each folder replaced by the images under it, sorted."""
    found: list[Path] = []
    for path in map(Path, paths):
        if path.is_dir():
            found += _images_under(path)
        elif path.exists():
            found.append(path)
        else:
            raise DeperError(f"{path}: no such file or folder.")
    return found


def _images_under(folder: Path) -> list[Path]:
    files = list(visible_files(folder))
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    advice = ""
    if formats := sorted({file.suffix.lower() for file in files} & _OTHER_PICTURES):
        advice = f" Convert the {', '.join(formats)} pictures to JPEG or PNG."
    if not images:
        raise DeperError(f"{folder} holds no images that can be opened.{advice}")
    owners = {*images, *(image.with_suffix("") for image in images)}
    sidecars = sum(
        file.suffix.lower() in (".txt", ".xmp") and file.with_suffix("") in owners for file in files
    )
    if others := len(files) - len(images) - sidecars:
        log.warning("%s: passed over %d other file%s.%s", folder, others, "s"[: others - 1], advice)
    return images


def visible_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yields every file under the folder, sorted, but for hidden ones and the system's own.

    Links are followed.
    """
    if (real := folder.resolve()) in above:  # A link back to a parent.
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise DeperError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for path in paths:
        if not path.name.startswith(".") and path.name.lower() not in _SYSTEM_NAMES:
            yield from visible_files(path, above | {real}) if path.is_dir() else [path]


@contextlib.contextmanager
def _opened(source: Picture) -> Iterator[Image.Image]:
    """Gives the image before decoding. Any failure while it is open becomes an ImageError."""
    name = (
        (getattr(source, "filename", "") or "Image") if isinstance(source, Image.Image) else source
    )
    too_large = (
        f"over the limit of {MAX_PIXELS // 10**6} megapixels, "
        f"or {MAX_JPEG_PIXELS // 10**6} for a JPEG file; scale it down"
    )
    try:
        with contextlib.ExitStack() as stack:
            if isinstance(source, Image.Image):
                image = source
            else:
                image = _read_header(stack.enter_context(Path(source).open("rb")))
            reducible = image is not source and isinstance(image, JpegImagePlugin.JpegImageFile)
            if image.width * image.height > (MAX_JPEG_PIXELS if reducible else MAX_PIXELS):
                raise ImageError(name, f"{image.width}×{image.height} is {too_large}")
            if 0 in image.size:
                raise ImageError(name, "the image has no pixels")
            yield image
    except ImageError:
        raise
    except Image.DecompressionBombError as error:
        raise ImageError(name, f"the image is {too_large}") from error
    except UnidentifiedImageError as error:
        raise ImageError(name, "not an image that can be opened; save it as JPEG or PNG") from error
    except Exception as error:  # Decoders raise many kinds of error for a damaged file.
        problem = getattr(error, "strerror", None) or f"the image is damaged ({error}); replace it"
        raise ImageError(name, problem) from error


def _read_header(file: IO[bytes]) -> Image.Image:
    """Opens a file without Pillow's own limits on size, where ours take their place."""
    start = file.read(8)
    is_jpeg, is_heif = start.startswith(b"\xff\xd8\xff"), start.endswith(b"ftyp")
    file.seek(0)
    if is_jpeg:
        return JpegImagePlugin.JpegImageFile(file)
    with _warnings_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        return Image.open(file, formats=_FORMATS + (_heif() if is_heif else []))


@functools.cache
def _heif() -> list[str]:
    """Teaches Pillow the format when it is first met, so that models import without the plugin."""
    import pillow_heif

    pillow_heif.register_heif_opener()
    return ["HEIF"]


def _upright_rgb(image: Image.Image) -> Image.Image:
    image.load()  # Turns a TIFF upright, and drops its orientation tag.
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if image.has_transparency_data:
        image = image.convert("LA") if image.mode == "La" else image
        image = on_background(image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}  # So that the result is not turned a second time.
    return image if turn is None else image.transpose(turn)


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scales deep grey, which Pillow's own conversion would clip to white."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    if image.mode.startswith("I;16") or values.max() > 255:
        white = 65535
    else:  # 32-bit modes do not state their range.
        white = 1 if image.mode == "F" and values.max() <= 1 else 255
    if "transparency" in image.info:
        values[values == image.info["transparency"]] = white
    return Image.fromarray((values.clip(0, white) * (255 / white)).round().astype(np.uint8))


def as_pictures(images: Iterable[Picture] | Picture) -> Iterable[Picture]:
    """Yields one picture or each of several, and refuses anything else."""
    kinds = str | os.PathLike | Image.Image
    for image in [images] if isinstance(images, kinds) else images:
        if not isinstance(image, kinds):
            raise DeperError(
                f"An image must be a path or a PIL image, not {type(image).__name__}. "
                "PIL.Image.fromarray makes one of an array."
            )
        yield image
