"""The state of one review: which pictures wait, and what accepting, skipping and undoing do."""

import dataclasses
import threading
from collections.abc import Iterable
from typing import Any, Literal

from deper_jax.data.images import open_image
from deper_jax.data.site.authorship import KeptEdits, note_as_generated
from deper_jax.data.site.filling import FilledPage, fill_page, picture_fault, picture_key
from deper_jax.data.site.folder import Gap, MissingAlt, Site
from deper_jax.data.site.page import plain_line
from deper_jax.data.site.pictures import SitePicture
from deper_jax.errors import DeperError
from deper_jax.serve.review.proposals import Proposals

MAX_ALT_CHARS = 2000

_AHEAD = 4
_MOST_LISTED = 200


@dataclasses.dataclass
class ReviewItem:
    """One picture, and every place where it lacks a text. `written` is what an accept put there."""

    picture: SitePicture
    gaps: list[Gap]
    status: Literal["waiting", "accepted", "edited", "skipped"] = "waiting"
    written: list[MissingAlt] = dataclasses.field(default_factory=list)


def review_items(site: Site) -> tuple[list[ReviewItem], list[MissingAlt]]:
    """The pictures that can be shown, and the images that cannot, with the reason."""
    by_key: dict[str | None, list[Gap]] = {}
    for gap in (gap for page in site.pages for gap in site.gaps(page)):
        by_key.setdefault(picture_key(gap), []).append(gap)
    items = []
    others = [
        g.alt._replace(problem=g.alt.problem or "cannot be read") for g in by_key.pop(None, [])
    ]
    for gaps in by_key.values():
        if fault := picture_fault(gaps[0]):
            others += [gap.alt._replace(problem=fault.problem) for gap in gaps]
        elif gaps[0].picture:
            items.append(ReviewItem(gaps[0].picture, gaps))
    return items, others


class ReviewSession:
    """Any thread may call it. `items` holds each picture under its key, in the site's order."""

    def __init__(
        self,
        site: Site,
        items: list[ReviewItem],
        others: list[MissingAlt],
        proposals: Proposals,
        edits: KeptEdits,
    ) -> None:
        self.items, self.proposals = {item.picture.key: item for item in items}, proposals
        self._site, self._others, self._edits = site, others, edits
        self._lock = threading.RLock()
        self._last: tuple[ReviewItem, list[FilledPage]] | None = None
        self._look_ahead()

    def state(self) -> dict[str, Any]:
        with self._lock:
            waiting = next((i for i in self.items.values() if i.status == "waiting"), None)
            counts = dict.fromkeys(("waiting", "accepted", "edited", "skipped"), 0)
            for item in self.items.values():
                counts[item.status] += 1
            return {
                "current": None if waiting is None else self._shown(waiting),
                "counts": counts,
                "can_undo": self._last is not None,
                "others": _places(self._others[:_MOST_LISTED]),
                "other_count": len(self._others),
            }

    def accept(self, key: str, text: str) -> int:
        """Writes the text wherever the picture still lacks one, and returns in how many places."""
        if not (text := plain_line(text)):
            raise DeperError("The text is empty. Write one, or skip this picture.")
        if len(text) > MAX_ALT_CHARS:
            raise DeperError(f"An alt text can have at most {MAX_ALT_CHARS:,} characters.")
        with self._lock:
            item = self._waiting(key)
            paths = dict.fromkeys(gap.alt.page for gap in item.gaps)
            pages = [fill_page(self._site, path, {key: text}) for path in paths if path.exists()]
            written = [alt for page in pages for alt in page.alts if alt.text]
            if not written:
                raise DeperError(
                    "The page or the picture has changed, and no longer lacks this text. "
                    "Nothing was written. Skip this picture."
                )
            if is_edit := not self.proposals.is_generated(key, text):
                self._edits.add(key, open_image(item.picture.open()), text)
                self.proposals.relearn()
            else:
                note_as_generated([text])
            _write_all(pages)
            item.status, item.written = "edited" if is_edit else "accepted", written
            self._last = item, pages
            self._look_ahead()
            return len(written)

    def skip(self, key: str) -> None:
        with self._lock:
            item = self._waiting(key)
            item.status, self._last = "skipped", (item, [])
            self._look_ahead()

    def undo(self) -> str:
        """Takes back the last accept or skip, and returns the text that it had written."""
        with self._lock:
            if self._last is None:
                raise DeperError("There is nothing to undo.")
            item, pages = self._last
            _write_all(page._replace(before=page.after, after=page.before) for page in pages)
            if item.status == "edited":
                self._edits.remove(item.picture.key)
                self.proposals.relearn()
            text = item.written[0].text if item.written else None
            item.status, item.written, self._last = "waiting", [], None
            self._look_ahead()
            return text or ""

    def revisit(self) -> None:
        """Has the skipped pictures wait again."""
        with self._lock:
            for item in self.items.values():
                item.status = "waiting" if item.status == "skipped" else item.status
            self._last = None
            self._look_ahead()

    def results(self) -> list[MissingAlt]:
        with self._lock:
            alts = (item.written or [gap.alt for gap in item.gaps] for item in self.items.values())
            return [alt for each in alts for alt in each] + self._others

    def _waiting(self, key: str) -> ReviewItem:
        if key not in self.items or self.items[key].status != "waiting":
            raise DeperError("This picture has been dealt with, perhaps in another tab. Reload.")
        return self.items[key]

    def _look_ahead(self) -> None:
        waiting = [item.picture for item in self.items.values() if item.status == "waiting"]
        self.proposals.want(waiting[:_AHEAD])

    def _shown(self, item: ReviewItem) -> dict[str, Any]:
        """Of a picture's places, the one with the most words around it comes first."""
        gaps = sorted(item.gaps, key=lambda gap: -sum(map(len, gap.surroundings)))
        return {
            "key": item.picture.key,
            "places": _places(gap.alt for gap in gaps[:_MOST_LISTED]),
            "place_count": len(gaps),
            "surroundings": gaps[0].surroundings._asdict(),
        }


def _write_all(pages: Iterable[FilledPage]) -> None:
    """Where one page cannot be written, those before it are put back."""
    done: list[FilledPage] = []
    try:
        for page in pages:
            page.write()
            done.append(page)
    except DeperError:
        for page in done:
            page.undo()
        raise


def _places(alts: Iterable[MissingAlt]) -> list[dict[str, Any]]:
    def legible(text: object) -> str:  # A file's name need not be Unicode.
        return str(text or "").encode(errors="replace").decode()

    return [
        {
            "page": legible(a.page),
            "line": a.line,
            "address": a.address,
            "problem": legible(a.problem),
        }
        for a in alts
    ]
