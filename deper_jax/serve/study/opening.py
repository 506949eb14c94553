"""Puts a user study together from the options of `deper serve`."""

import contextlib
import logging
from collections.abc import Iterator

from deper_jax.data.collection.folder import Collection
from deper_jax.data.text.nouns import NounFinder
from deper_jax.serve.study.listener import Listener
from deper_jax.serve.study.systems import load_systems
from deper_jax.serve.study.user_study import UserStudy

log = logging.getLogger(__name__)


@contextlib.contextmanager
def open_user_study(
    collection: Collection, model: str | None, baseline: str | None, whisper: str, language: str
) -> Iterator[UserStudy]:
    """Loads the models now, so that a fault stops the command and not a participant."""
    log.info("Loading the models.")
    systems, finder = load_systems(model, baseline), NounFinder(language)
    listener = Listener(whisper, finder.name.partition("_")[0])
    if listener.obstacle:
        log.warning("Descriptions can only be typed. %s", listener.obstacle)
    study = UserStudy(collection, systems, finder, listener)
    with contextlib.closing(study.comparisons):
        yield study
