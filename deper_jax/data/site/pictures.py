"""From the addresses in a page to the pictures that they name, within the site's folders."""

import base64
import dataclasses
import functools
import hashlib
import io
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from unicodedata import normalize
from urllib.parse import unquote, unquote_to_bytes, urljoin

from PIL import Image

from deper_jax.data.files import file_digest
from deper_jax.data.images import ImageError, Picture
from deper_jax.data.site.html_images import PageImage
from deper_jax.data.site.page import SitePage
from deper_jax.data.site.templates import TEMPLATE_SYNTAX

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:|//", re.IGNORECASE)
_JEKYLL_PREFIX = re.compile(r"^(?:\{\{-?\s*site\.(?:base)?url\s*-?\}\})+/?")
_URL_FILTER = re.compile(
    r"""^\{\{\s*["']/?([^"']+)["']\s*\|\s*"""
    r"(?:relative_url|absolute_url|prepend:\s*site\.baseurl|relURL|absURL)\s*\}\}$"
)
# Generators copy the first kind of folder to the top of the site, and the second kind is its top.
_COPIED = ("static", "public")
_TOPS = frozenset(
    {"docs", "site", "_site", "public", "dist", "build", "out", "www", "source", "src", "content"}
)
_EMBEDDED_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP")
_CONVERT = "cannot be described; write its text by hand"


@dataclasses.dataclass(frozen=True)
class SitePicture:
    """A picture's real path, or the bytes of a `data:` address."""

    source: Path | bytes = dataclasses.field(repr=False)

    @functools.cached_property
    def key(self) -> str:
        """Copies of one picture share it."""
        if isinstance(self.source, bytes):
            return hashlib.sha256(self.source).hexdigest()
        try:
            return file_digest(self.source)
        except OSError as error:
            raise ImageError(self.source, f"cannot be read: {error.strerror}") from error

    def open(self) -> Picture:
        if isinstance(self.source, Path):
            return self.source
        return Image.open(io.BytesIO(self.source), formats=_EMBEDDED_FORMATS)


@dataclasses.dataclass(frozen=True)
class PictureFinder:
    """Finds pictures under the real paths `roots`. `site_url` is where they are published.

    `top_is_guessed` says that the roots are only the folders of single pages.
    """

    roots: Sequence[Path]
    site_url: str = ""
    top_is_guessed: bool = False

    def find(self, page: SitePage, image: PageImage) -> SitePicture:
        """The first of the image's pictures that is there. Without one, an ImageError says why."""
        if image.obstacle:
            raise ImageError("", image.obstacle)
        errors = []
        for address in image.addresses:
            try:
                return self._find(address, page, image)
            except ImageError as error:
                errors.append(error)
        raise errors[0] if errors else ImageError("", "the image has no address")

    def _find(self, address: str, page: SitePage, image: PageImage) -> SitePicture:
        if address.lower().startswith("data:"):
            return _embedded(address)
        if TEMPLATE_SYNTAX.search(template := unquote(address)):
            address = _URL_FILTER.sub(r"/\1", _JEKYLL_PREFIX.sub("/", template))
        if TEMPLATE_SYNTAX.search(address + image.base):
            raise ImageError(address, "a template makes this address; write its text by hand")
        url = self._without_site_url(_joined(image.base, re.sub(r"[\t\r\n]", "", address)))
        if _SCHEME.match(url):
            is_web = url.lower().startswith(("http:", "https:", "//"))
            raise ImageError(address, "remote, so not fetched" if is_web else "not in the site")
        path = re.split("[?#]", url)[0]
        name = unquote(path, errors="surrogateescape")  # macOS may store its accents apart.
        names = dict.fromkeys([name, normalize("NFC", name), normalize("NFD", name), path])
        here = page.path.resolve().parent
        if path.startswith("/"):
            file = self._first(address, self._from_top(here, list(names)))
            if self.top_is_guessed and self._has_namesake_above(here, name):
                raise ImageError(address, "a folder above has one too; --root says which is meant")
        elif page.is_markdown and page.path.stem.lower() not in ("index", "_index", "readme"):
            file = self._beside_markdown(address, page, image, list(names))
        else:
            file = self._first(address, (here / name for name in names))
        if file.suffix.lower() in (".svg", ".svgz"):
            raise ImageError(address, f"SVG {_CONVERT}")
        return SitePicture(file)

    def _without_site_url(self, url: str) -> str:
        own = re.sub("^https?:", "", self.site_url.rstrip("/")) + "/"
        for prefix in (own, re.sub("^//[^/]*", "", own)) if self.site_url else ():
            if (bare := re.sub("^https?:", "", url)).startswith(prefix) and prefix != "/":
                return "/" + bare.removeprefix(prefix)
        return url

    def _from_top(self, here: Path, names: Sequence[str]) -> Iterator[Path]:
        """Where an address that starts with a slash may lead, with the likeliest first."""
        above = [each for each in (*reversed(here.parents), here) if self.holds(each)]
        for folder in (*above, *(root for root in self.roots if root not in above)):
            is_top = folder in self.roots or folder.name in _TOPS
            for top in (folder,) * is_top + tuple(folder / each for each in _COPIED):
                yield from (top / posixpath.normpath(name).lstrip("/") for name in names)

    def _has_namesake_above(self, here: Path, name: str) -> bool:
        above = (folder for folder in here.parents if not self.holds(folder))
        return any(os.path.lexists(each / posixpath.normpath(name).lstrip("/")) for each in above)

    def _beside_markdown(
        self, address: str, page: SitePage, image: PageImage, names: Sequence[str]
    ) -> Path:
        """Generators publish `post.md` as `post/`, so that a tag's address starts from there."""
        source = page.path.resolve()
        written, published = (
            [top / n for n in names] for top in (source.parent, source.parent / source.stem)
        )
        is_there = any(os.path.lexists(os.path.normpath(each)) for each in written)
        file = self._first(address, iter(written if is_there else written + published))
        if page.is_tag(image):
            for other in filter(self._is_own_file, map(_real, published)):
                if SitePicture(other).key != SitePicture(file).key:
                    raise ImageError(
                        address, f"it may mean {file} or {other}; write its text by hand"
                    )
        return file

    def _first(self, address: str, candidates: Iterator[Path]) -> Path:
        try:
            reals = list(map(_real, candidates))
        except ValueError:  # No file has a null character in its name.
            reals = []
        if file := next(filter(self._is_own_file, reals), None):
            return file
        if reals and not self.holds(reals[0]):
            raise ImageError(address, "outside the given folder, so not read; --root widens that")
        hint = "; --root and --site-url say where the site starts" * address.startswith("/")
        raise ImageError(address, f"no such file{hint}")

    def _is_own_file(self, real: Path) -> bool:
        return self.holds(real) and os.path.isfile(real)  # noqa: PTH113, as it never raises.

    def holds(self, real: Path) -> bool:
        return any(map(real.is_relative_to, self.roots))


def _real(path: Path) -> Path:
    """As in an address, `..` takes away the name before it, and only then are links followed."""
    return Path(os.path.realpath(os.path.normpath(path)))


def _joined(base: str, address: str) -> str:
    address = address.replace("\\", "/")
    if _SCHEME.match(address) or (address.startswith("/") and not _SCHEME.match(base)):
        return address
    if _SCHEME.match(base):
        try:
            return urljoin(base, address)
        except ValueError:
            return base
    folder = base + "/" if posixpath.basename(base) == ".." else base[: base.rfind("/") + 1]
    return folder + address


def _embedded(address: str) -> SitePicture:
    kind, _, payload = address.partition(",")
    if "svg" in kind.lower():
        raise ImageError(address, f"SVG {_CONVERT}")
    try:
        content = unquote_to_bytes(payload)
        if kind.lower().endswith("base64"):
            content = base64.b64decode(content + b"==")
        (picture := SitePicture(content)).open()
    except Exception as error:  # Decoders raise many kinds of error for a damaged header.
        raise ImageError(address, f"this embedded picture {_CONVERT}") from error
    return picture
