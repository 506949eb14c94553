"""`deper alt`: finds the images of a site that lack an alt text, and proposes or writes one."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from deper_jax.data.images import ImageError
from deper_jax.data.site.authorship import note_as_generated
from deper_jax.data.site.filling import fill_page, picture_fault, picture_key
from deper_jax.data.site.folder import Gap, MissingAlt, Site
from deper_jax.data.site.page import plain_line
from deper_jax.data.site.pictures import SitePicture
from deper_jax.data.text.description import check_max_chars
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 5

_Path = str | os.PathLike[str]


def missing_alts(
    paths: Iterable[_Path] | _Path,
    *,
    root: _Path | None = None,
    site_url: str | None = None,
    exclude: Sequence[str] = (),
) -> list[MissingAlt]:
    """The images without an alt text in these pages and folders. No model is loaded.

    The arguments are those of `alt`.
    """
    site = Site.with_pages(paths, root, site_url, exclude)
    return [gap.alt for page in site.pages for gap in site.gaps(page)]


def alt(
    paths: Iterable[_Path] | _Path,
    *,
    persona: _Path | None = None,
    model: _Path | None = None,
    write: bool = False,
    max_chars: int | None = None,
    root: _Path | None = None,
    site_url: str | None = None,
    exclude: Sequence[str] = (),
    on_result: Callable[[MissingAlt], object] = lambda result: None,
) -> list[MissingAlt]:
    """Each image that lacks an alt text, with its new `text` or the `problem` that prevents one.

    Args:
        persona: A persona file. Without one, the manner is the model's average one.
        model: A trained run. By default it is the starter model.
        write: Insert the texts. Each page is replaced as soon as its own are made.
        root: A folder that holds all of `paths`, and whose pictures may be read too.
        site_url: Where the site is published, so that addresses under it count as local.
        exclude: Patterns for the names or paths of pages and folders to pass over.
        on_result: Is called with each result as soon as its page is done.

    Example:
        for each in deper_jax.alt("docs", persona="me.safetensors", write=True):
            print(each.page, each.line, each.text or each.problem)
    """
    site = Site.with_pages(paths, root, site_url, exclude)
    results = []
    for result in _page_by_page(site, persona, model, write, max_chars):
        on_result(result)
        results.append(result)
    return results


def _page_by_page(
    site: Site, persona: _Path | None, model: _Path | None, write: bool, max_chars: int | None
) -> Iterator[MissingAlt]:
    check_max_chars(max_chars)
    gaps = {page: found for page in site.pages if (found := site.gaps(page))}
    texts: dict[str, str | ImageError] = {}
    pictures: dict[str, SitePicture] = {}
    for gap in (gap for found in gaps.values() for gap in found):
        if gap.picture and (key := picture_key(gap)) and key not in pictures and key not in texts:
            if fault := picture_fault(gap):
                texts[key] = fault
            else:
                pictures[key] = gap.picture
    described = _described(pictures, persona, model, max_chars)
    for page, found in gaps.items():
        while any(key in pictures and key not in texts for key in map(picture_key, found)):
            texts.update([next(described)])
        yield from _finished(site, page, found, texts, write)


def _described(
    pictures: dict[str, SitePicture],
    persona: _Path | None,
    model: _Path | None,
    max_chars: int | None,
) -> Iterator[tuple[str, str | ImageError]]:
    """The model is loaded only once a text is asked for, so a finished site does without it."""
    from deper_jax.deper.personalizer import Personalizer
    from deper_jax.storage.persona import Persona

    log.info("Describing %d picture(s).", len(pictures))
    voices = [] if persona is None else [Persona.load(persona)]
    results = Personalizer.load(model, personas=voices).describe_each(
        (picture.open() for picture in pictures.values()), voices or [None], max_chars=max_chars
    )
    last = time.monotonic()
    for done, (key, result) in enumerate(zip(pictures, results, strict=True)):
        if done and time.monotonic() - last >= _PROGRESS_SECONDS:
            log.info("%d of %d pictures done.", done, len(pictures))
            last = time.monotonic()
        if isinstance(result, ImageError):
            yield key, result
        else:
            yield key, plain_line(result[0]) or ImageError(key, "the model gave no words for it")


def _finished(
    site: Site, page: Path, gaps: Sequence[Gap], texts: dict[str, str | ImageError], write: bool
) -> list[MissingAlt]:
    if not any(gap.picture for gap in gaps):
        return [gap.alt for gap in gaps]
    try:
        filled = fill_page(site, page, texts)
        if write:
            note_as_generated(each.text for each in filled.alts if each.text)
            filled.write()
    except DeperError as error:
        return [MissingAlt(page, 0, "", problem=str(error), failed=True)]
    return filled.alts
