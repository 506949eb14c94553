"""The files that hold a photo's description beside it. A text that is there is never replaced."""

import abc
import collections
import contextlib
import functools
import os
import re
import time
from pathlib import Path

from deper_jax.data.files import write_atomically
from deper_jax.data.images import IMAGE_SUFFIXES, ImageError, embedded_xmp, without_heif_twins
from deper_jax.data.xmp import XmpPacket
from deper_jax.errors import DeperError

_MAX_MB = 50
_UNFINISHED_WRITE = re.compile(r"\.[0-9a-f]{12}\.partial")
# What lies beside a photo and has no XMP of its own: sidecars, and the film of a Live Photo.
_COMPANIONS = (".xmp", ".txt", ".aae", ".json", ".mov")
_BLANK = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # With the bytes of every byte order mark.


class Sidecars(abc.ABC):
    """One kind of sidecar. A fault with one photo's is a DeperError, and leaves it as it was."""

    def __init__(self) -> None:
        self._began = time.time()
        self._by_stem = functools.lru_cache(maxsize=32)(self._list)

    def lacks(self, image: Path) -> bool:
        """Whether the photo still needs a text. It fails now if none could be written."""
        try:
            if self._is_described(image):
                return False
        except OSError as error:  # Such as a name that is too long once the suffix is added.
            raise DeperError(f"Cannot read {error.filename}: {error.strerror}.") from error
        path = self.path_of(image).resolve()
        if not all(os.access(each, os.W_OK) for each in (path.parent, path) if each.exists()):
            raise DeperError(
                f"{self.path_of(image)} cannot be written, since it or its folder is read-only. "
                "Allow writing there, or use --out."
            )
        return True

    def write(self, image: Path, text: str) -> None:
        """It looks again, since someone may have written a text while the model was at work."""
        if self.lacks(image):
            path = self.path_of(image).resolve()  # A link stays one.
            earlier = path.stat() if path.exists() else None
            write_atomically(path, self._content(image, text))
            if earlier:
                with contextlib.suppress(OSError):  # Some file systems have no permissions.
                    path.chmod(earlier.st_mode)

    @abc.abstractmethod
    def path_of(self, image: Path) -> Path: ...

    @abc.abstractmethod
    def _is_described(self, image: Path) -> bool: ...

    @abc.abstractmethod
    def _content(self, image: Path, text: str) -> bytes: ...

    def _namesakes(self, image: Path) -> list[Path]:
        """The files beside the photo that differ from it in their suffix alone."""
        names = self._by_stem(image.parent).get(image.stem, ())
        return [image.with_name(name) for name in sorted(names) if name != image.name]

    def _other_photos(self, image: Path) -> list[Path]:
        """A phone's original and its converted copy count as one photo."""
        others = [each for each in self._namesakes(image) if each.suffix.lower() in IMAGE_SUFFIXES]
        photos = without_heif_twins([image, *others])
        return [each for each in photos if each != image] if len(photos) > 1 else []

    def _list(self, folder: Path) -> dict[str, list[str]]:
        """A folder's files by stem. What a killed run was still writing there is removed."""
        files = collections.defaultdict(list)
        for path in folder.iterdir():
            files[path.stem].append(path.name)
            with contextlib.suppress(OSError):
                if _UNFINISHED_WRITE.fullmatch(path.name) and path.stat().st_mtime < self._began:
                    path.unlink()
        return files


class TextSidecars(Sidecars):
    """photo.jpg has photo.txt."""

    def path_of(self, image: Path) -> Path:
        return _as_cased(image.with_suffix(".txt"))

    def _is_described(self, image: Path) -> bool:
        path = self.path_of(image)
        if image.suffix.lower() == ".txt":
            raise DeperError(f"{image} is named as a sidecar is. Give the picture itself.")
        if others := self._other_photos(image):
            raise DeperError(
                f"{image} and {others[0].name} would share {path.name}. "
                "Rename one of them, or use --sidecar xmp."
            )
        return bool(_read(path).strip(_BLANK))

    def _content(self, image: Path, text: str) -> bytes:
        return f"{text}\n".encode(errors="replace")


class XmpSidecars(Sidecars):
    """photo.jpg has photo.jpg.xmp. Adobe's photo.xmp is read, and never written."""

    def path_of(self, image: Path) -> Path:
        return _as_cased(image.with_name(f"{image.name}.xmp"))

    def _is_described(self, image: Path) -> bool:
        files = filter(None, [self.path_of(image), self._adobe_path(image)])
        return any(_packet(path).has_alt_text for path in files) or _has_own_alt_text(image)

    def _content(self, image: Path, text: str) -> bytes:
        source = self.path_of(image)
        # Programs that know both names read only this one, so a new one must hold all that the
        # other does. Beside a raw file, though, photo.xmp has that file's settings.
        alone = all(each.suffix.lower() in _COMPANIONS for each in self._namesakes(image))
        if alone and not source.exists():
            source = self._adobe_path(image) or source
        return _packet(source).with_alt_text(text)

    def _adobe_path(self, image: Path) -> Path | None:
        """photo.xmp, unless it may be another photo's, as photo.jpg.xmp is to photo.jpg.webp."""
        if self._other_photos(image) or image.with_suffix("").is_file():
            return None
        return _as_cased(image.with_suffix(".xmp"))


SIDECARS: dict[str, type[Sidecars]] = {"txt": TextSidecars, "xmp": XmpSidecars}


def _as_cased(path: Path) -> Path:
    """The file with its suffix in capitals, where it exists only so."""
    capitals = path.with_suffix(path.suffix.upper())
    return capitals if not path.exists() and capitals.exists() else path


def _read(path: Path) -> bytes:
    if not path.exists():
        return b""
    if not path.is_file() or path.stat().st_size > _MAX_MB * 10**6:
        raise DeperError(f"{path} is no file of up to {_MAX_MB} MB, as sidecars are. Move it.")
    return path.read_bytes()


def _packet(path: Path) -> XmpPacket:
    try:
        return XmpPacket(_read(path))
    except ValueError as error:
        raise DeperError(
            f"{path} is not valid XMP ({error}), so it is left as it is. Mend it or move it."
        ) from error


def _has_own_alt_text(image: Path) -> bool:
    """Whether the picture's own file holds an alt text, which a sidecar's would hide."""
    try:
        return XmpPacket(embedded_xmp(image)).has_alt_text
    except (ImageError, ValueError):  # A damaged picture is reported when it is described.
        return False
