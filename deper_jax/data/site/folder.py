"""Finds the pages under some files and folders, and the images in them that lack an alt text."""

import collections
import dataclasses
import fnmatch
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self
from urllib.parse import unquote

from deper_jax.data.images import ImageError
from deper_jax.data.site.html_images import PageImage, Surroundings
from deper_jax.data.site.page import HTML_SUFFIXES, MARKDOWN_SUFFIXES, SitePage
from deper_jax.data.site.pictures import PictureFinder, SitePicture
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

PAGE_SUFFIXES = HTML_SUFFIXES + MARKDOWN_SUFFIXES
_OTHER_PAGES = frozenset(
    {".adoc", ".astro", ".erb", ".mdx", ".njk", ".php", ".qmd", ".rmd", ".rst", ".svelte", ".vue"}
)
_OTHER_PEOPLES = frozenset({"node_modules", "bower_components", "site-packages", "__MACOSX"})
# These hold other people's pages too, where one of the files that follow is beside them.
_INSTALLED = {
    "themes": ("hugo.toml", "hugo.yaml", "config.toml", "config.yaml", "_config.yml"),
    "vendor": ("Gemfile", "composer.json", "go.mod"),
}
_LONGEST_ADDRESS = 120

_Path = str | os.PathLike[str]


class MissingAlt(NamedTuple):
    """An image without an alt text, or with `line` 0, a page that could not be read.

    Attributes:
        address: The image's address in the page, shortened where it is very long.
        text: The alt text that is proposed, or that was written.
        problem: Why it gets none.
        failed: Whether that is because the page could not be read or written.
    """

    page: Path
    line: int
    address: str
    text: str | None = None
    problem: str | None = None
    failed: bool = False


@dataclasses.dataclass(frozen=True)
class Gap:
    """A missing alt text, with the picture that it is to describe unless there is a problem."""

    alt: MissingAlt
    picture: SitePicture | None
    surroundings: Surroundings


class Site:
    """The pages in `paths`. Nothing outside those folders, or a named file's own, is ever read.

    Args:
        root: A folder that holds them all, and whose pictures may be read too.
        site_url: Where the site is published, so that addresses under it count as local.
        exclude: Patterns for the names or paths of pages and folders to pass over.
    """

    def __init__(
        self,
        paths: Iterable[_Path] | _Path,
        root: _Path | None = None,
        site_url: str | None = None,
        exclude: Sequence[str] = (),
    ) -> None:
        given = list(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))
        top_is_guessed = root is None and not any(path.is_dir() for path in given)
        self.finder = PictureFinder(_roots(given, root), site_url or "", top_is_guessed)
        self._exclude = [
            Path(os.path.relpath(each) if Path(each).is_absolute() else each).as_posix()
            for each in exclude
            if each
        ]
        self._passed_over = collections.Counter[str]()
        found = [page for path in given for page in self._pages_in(path)]
        by_file: dict[Path, Path] = {}
        for page in found:  # A page that links lead to as well goes by its own name.
            if (real := page.resolve()) not in by_file or by_file[real].is_symlink():
                by_file[real] = page
        self.pages = list(by_file.values())
        if self._passed_over:
            kinds = ", ".join(f"{n} {suffix}" for suffix, n in sorted(self._passed_over.items()))
            log.warning("Only HTML and Markdown are read, so these files are not: %s.", kinds)

    @classmethod
    def with_pages(cls, paths: Iterable[_Path] | _Path, *options: Any) -> Self:
        """Refuses a folder that holds no page, since that is more likely a mistake than a pass."""
        site = cls(paths, *options)
        if not site.pages and not site._exclude:
            raise DeperError(f"{site.finder.roots[0]} holds no HTML or Markdown pages.")
        return site

    def gaps(self, path: Path) -> list[Gap]:
        """What one page lacks. It reads no picture."""
        try:
            page = SitePage.read(path)
        except DeperError as error:
            alt = MissingAlt(path, 0, "", problem=str(error), failed=True)
            return [Gap(alt, None, Surroundings())]
        return [self.gap(page, image) for image in page.images if image.missing]

    def gap(self, page: SitePage, image: PageImage) -> Gap:
        address = " ".join(unquote(image.addresses[0][:1000]).split()) if image.addresses else ""
        if address.startswith("data:") or len(address) > _LONGEST_ADDRESS:
            address = address[: 30 if address.startswith("data:") else _LONGEST_ADDRESS] + "..."
        alt = MissingAlt(page.path, page.line_of(image), address)
        try:
            return Gap(alt, self.finder.find(page, image), image.surroundings)
        except ImageError as error:
            return Gap(alt._replace(problem=error.problem), None, image.surroundings)

    def _pages_in(self, path: Path) -> Iterator[Path]:
        if path.is_dir():
            yield from self._pages_under(path, path)
        elif path.suffix.lower() not in PAGE_SUFFIXES or not path.is_file():
            raise DeperError(f"{path} is not a page. Pages end in {', '.join(PAGE_SUFFIXES)}.")
        elif not self._is_excluded(path, Path()):
            yield path

    def _pages_under(self, folder: Path, top: Path) -> Iterator[Path]:
        try:
            entries = sorted(folder.iterdir())
        except OSError as error:
            raise DeperError(
                f"Cannot read the folder {folder}: {error.strerror}. --exclude passes over it."
            ) from error
        for path in entries:
            if path.name[0] == "." or _is_other_peoples(path) or self._is_excluded(path, top):
                continue
            is_page = path.suffix.lower() in PAGE_SUFFIXES
            if path.is_symlink() and not self.finder.holds(Path(os.path.realpath(path))):
                if is_page or path.is_dir():
                    log.warning(
                        "%s is a link that leads outside the folder, so it is not read.", path
                    )
            elif path.is_dir():
                if path.is_symlink() and not path.resolve().is_relative_to(top.resolve()):
                    log.warning("%s is a link to another folder. Name that to have it read.", path)
                elif not path.is_symlink():
                    yield from self._pages_under(path, top)
            elif is_page and path.is_file():
                yield path
            elif path.suffix.lower() in _OTHER_PAGES:
                self._passed_over[path.suffix.lower()] += 1

    def _is_excluded(self, path: Path, top: Path) -> bool:
        """A pattern starts from `top` or from the working directory."""
        inner = Path(os.path.relpath(path, top))
        spellings = (Path(os.path.relpath(path)), inner, *inner.parents)
        names = (*inner.parts, *(each.as_posix() for each in spellings))
        return any(fnmatch.fnmatchcase(name, each) for each in self._exclude for name in names)


def _is_other_peoples(path: Path) -> bool:
    signs = _INSTALLED.get(path.name, ())
    return path.name in _OTHER_PEOPLES or any(path.with_name(each).exists() for each in signs)


def _roots(given: Sequence[Path], root: _Path | None) -> list[Path]:
    if not given:
        raise DeperError("Name at least one page or folder.")
    for path in given:
        if not path.exists():
            raise DeperError(f"{path}: no such file or folder.")
    if root is None:
        reals = (path.resolve() for path in given)
        return list(dict.fromkeys(real if real.is_dir() else real.parent for real in reals))
    if not Path(root).is_dir():
        raise DeperError(f"--root must be a folder, and {root} is none.")
    for path in given:
        if not path.resolve().is_relative_to(Path(root).resolve()):
            raise DeperError(f"{path} is outside the --root, {root}. Give a folder that holds it.")
    return [Path(root).resolve()]
