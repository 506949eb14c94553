"""Starts a review on this machine, and ends it."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from deper_jax.data.site.authorship import KeptEdits
from deper_jax.data.site.folder import MissingAlt, Site
from deper_jax.data.text.description import check_max_chars
from deper_jax.serve.review.proposals import Proposals
from deper_jax.serve.review.routes import HOST, make_review_app
from deper_jax.serve.review.session import ReviewSession, review_items
from deper_jax.serve.server import answering_ctrl_c, link, listen, serve

log = logging.getLogger(__name__)

_Path = str | os.PathLike[str]


def review_alts(
    paths: Iterable[_Path] | _Path,
    *,
    persona: _Path | None = None,
    model: _Path | None = None,
    max_chars: int | None = None,
    root: _Path | None = None,
    site_url: str | None = None,
    exclude: Sequence[str] = (),
    port: int = 0,
    on_ready: Callable[[str], object] = print,
) -> list[MissingAlt]:
    """Serves the review page until Ctrl+C, and returns what `alt` would, with the accepted texts.

    `on_ready` is given the page's address. The other arguments are those of `alt`.
    """
    check_max_chars(max_chars)
    site = Site.with_pages(paths, root, site_url, exclude)
    items, others = review_items(site)
    if not items:
        return others
    with listen(HOST, port) as listening:
        from deper_jax.serve.review.learner import EditLearner  # It takes a while to import.

        log.info("Loading the model, for %d picture(s).", len(items))
        edits = KeptEdits(site.finder.roots[0] if persona is None else Path(persona))
        proposals = Proposals(EditLearner(persona, model, edits, max_chars))
        session = ReviewSession(site, items, others, proposals, edits)
        with answering_ctrl_c(), contextlib.closing(proposals):
            on_ready(link(HOST, listening.getsockname()[1], ""))
            serve(make_review_app(session), listening)
    if edits.persona_file.exists():
        log.info("The persona with your %d edit(s) is %s", proposals.examples, edits.persona_file)
    return session.results()
