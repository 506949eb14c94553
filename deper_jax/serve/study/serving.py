"""Opens a study, loads its models and serves its pages: all that `deper serve` does."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from deper_jax.data.collection.folder import Collection, open_collection
from deper_jax.errors import DeperError
from deper_jax.serve.server import answering_ctrl_c, link, listen, serve

if TYPE_CHECKING:
    from deper_jax.serve.study.user_study import UserStudy

log = logging.getLogger(__name__)

PHOTOGRAPHS = Path(__file__).with_name("photographs")

_MAX_PICTURES = 10_000


def serve_study(
    study: str | os.PathLike[str] = "deper-study",
    *,
    images: str | os.PathLike[str] | None = None,
    examples: int | None = None,
    comparisons: int | None = None,
    model: str | None = None,
    baseline: str | None = None,
    whisper: str | None = None,
    language: str | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    on_ready: Callable[[str, str], object] = print,
) -> None:
    """Runs DEPER's user study as a web page that collects in the folder `study`, until Ctrl+C.

    The arguments are the options of `deper serve`, which docs/serve.md lists. One that is None
    keeps the value that the study last had, or else takes its default. Once the models have loaded,
    `on_ready` is given the link for participants and the one for the experimenter alone.
    """
    for option, count, least in (("examples", examples, 1), ("comparisons", comparisons, 0)):
        if count is not None and not least <= count <= _MAX_PICTURES:
            raise DeperError(f"--{option} must be from {least} to {_MAX_PICTURES:,}, not {count}.")
    if "://" in os.fspath(study):
        raise DeperError(f"{study} is not on this machine. Collect in a local folder.")
    plan = None if images is None else Path(images), examples, comparisons
    with (
        answering_ctrl_c(),
        listen(host, port) as listening,
        open_collection(Path(study), *plan, fallback=PHOTOGRAPHS) as collection,
        open_user_study(collection, model, baseline, whisper, language) as user_study,
    ):
        from deper_jax.serve.study.routes import make_app

        participants, port = user_study.participants, listening.getsockname()[1]
        own = {"pass": participants.experimenter_key}
        app = make_app(user_study, host)
        on_ready(
            link(host, port, participants.server_key),
            link(host, port, participants.server_key, "/experimenter", **own),
        )
        serve(app, listening)


@contextlib.contextmanager
def open_user_study(
    collection: Collection,
    model: str | None = None,
    baseline: str | None = None,
    whisper: str | None = None,
    language: str | None = None,
) -> Iterator["UserStudy"]:
    """Loads the models now, so that a fault stops the command and not a participant."""
    log.info("Loading the models.")  # Said before the imports, which take seconds.
    from deper_jax.data.text.nouns import NounFinder
    from deper_jax.serve.study.dictation import Dictation
    from deper_jax.serve.study.remembered import ModelOptions, StudyModels
    from deper_jax.serve.study.user_study import UserStudy

    models = StudyModels(collection, ModelOptions(model, baseline, whisper, language))
    systems, finder = models.load_systems(), NounFinder(models.language)
    models.save(systems)
    log.info("The model is %s.", systems.main.system.name)
    if collection.plan.has_comparisons:
        log.info("It is compared with %s.", systems.baseline.system.name)
    dictation = Dictation(models.whisper, finder.name.partition("_")[0])
    if dictation.obstacle:
        log.info("Participants will type their descriptions. %s", dictation.obstacle)
    study = UserStudy(collection, systems, finder, dictation)
    with contextlib.closing(study.comparisons):
        yield study
