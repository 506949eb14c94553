"""Writes texts into a page as it is now, which may not be as it was when its pictures were read."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from deper_jax.data.images import ImageError, image_size
from deper_jax.data.site.folder import Gap, MissingAlt, Site
from deper_jax.data.site.page import SitePage, replace_page

_SPACER_SIDE = 2


class FilledPage(NamedTuple):
    """A page's bytes before and after, and the alt texts that it lacked, filled in or not."""

    path: Path
    before: bytes
    after: bytes
    alts: list[MissingAlt]

    def write(self) -> None:
        if self.after != self.before:
            replace_page(self.path, self.before, self.after)

    def undo(self) -> None:
        if self.after != self.before:
            replace_page(self.path, self.after, self.before)


def fill_page(site: Site, path: Path, texts: Mapping[str, str | ImageError]) -> FilledPage:
    """Gives each image that lacks a text the one under its picture's key. It writes nothing."""
    page = SitePage.read(path)
    alts = {image: _filled(site.gap(page, image), texts) for image in page.images if image.missing}
    wanted = {image: alt.text for image, alt in alts.items() if alt.text}
    after = page.with_texts(wanted) if wanted else page.content
    return FilledPage(path, page.content, after, list(alts.values()))


def picture_key(gap: Gap) -> str | None:
    """None where the gap has no picture that can be read."""
    try:
        return gap.picture.key if gap.picture else None
    except ImageError:
        return None


def picture_fault(gap: Gap) -> ImageError | None:
    """Why the gap's picture is not worth showing to a model, if it is not."""
    try:
        if gap.picture and min(image_size(gap.picture.open())) <= _SPACER_SIDE:
            return ImageError(gap.alt.address, 'a spacer or tracking pixel; give it alt=""')
    except ImageError as error:
        return error
    return None


def _filled(gap: Gap, texts: Mapping[str, str | ImageError]) -> MissingAlt:
    if gap.picture is None:
        return gap.alt
    try:
        text = texts.get(gap.picture.key)
    except ImageError as error:
        text = error
    if text is None:
        return gap.alt._replace(problem="new or changed since this run began; run it again")
    if isinstance(text, ImageError):
        return gap.alt._replace(problem=text.problem)
    return gap.alt._replace(text=text)
