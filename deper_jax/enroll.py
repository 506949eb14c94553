"""`deper enroll`: from one person's rows in a study, or a site's alt texts, to a persona file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from deper_jax.data.site.examples import author_examples
from deper_jax.data.site.folder import PAGE_SUFFIXES, Site
from deper_jax.data.study.exclusions import log_exclusions
from deper_jax.data.study.study import Study
from deper_jax.data.study.table_files import find_table
from deper_jax.data.study.trial import Trial
from deper_jax.deper.persona_check import PersonaCheck
from deper_jax.deper.personalizer import Personalizer
from deper_jax.errors import DeperError, first_few
from deper_jax.scanpaths.looker import Looker
from deper_jax.storage.persona import Persona, check_destination
from deper_jax.storage.run import Run

_NO_WORDS = "The persona is an embedding of the examples, and keeps none of their words."


class Enrolled(NamedTuple):
    """A new `persona`, whose `subject` may be unknown.

    Attributes:
        check: Of its fit, if one was asked for.
        learned: What it picked up, in plain words.
        sample: What it says of one example's picture, if there was a check.
    """

    persona: Persona
    check: PersonaCheck | None
    subject: str | None
    learned: str
    sample: "SampleText | None"


class SampleText(NamedTuple):
    """The persona's `description` of an `image`, and the person's `own`."""

    image: str
    description: str
    own: str


def enroll(
    source: str | os.PathLike[str],
    subject: str | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    model: str | os.PathLike[str] | None = None,
    refine: bool = False,
    check: bool = True,
    root: str | os.PathLike[str] | None = None,
    site_url: str | None = None,
    exclude: Sequence[str] = (),
) -> Enrolled:
    """Makes a persona and writes it to `out`, which may replace another persona and nothing else.

    Args:
        source: A study, or else a site: a page, or a folder of HTML or Markdown pages.
        subject: Whose trials to take, where a study has several people.
        model: A trained run, which describes or predicts scanpaths. By default it is the starter.
        refine: Add a few gradient steps on the person's trials.
        check: Compare the persona with the average one, on examples that it was not made from.
            Also describe one example's picture. A scanpath run does neither.
        root, site_url, exclude: For a site, as in `alt`.
    """
    if out is not None:
        check_destination(out)
    path = Path(source).expanduser()
    is_page = path.suffix.lower() in PAGE_SUFFIXES
    tables = (find_table(path, stem) for stem in ("descriptions", "fixations", "boxes"))
    may_be_site = not any(tables) if path.is_dir() else is_page
    if may_be_site and (site := Site(path, root, site_url, exclude)).pages:
        trials = _of_site(site, source, subject)
    else:
        trials = _of_study(Study.load(source), subject)
    loaded = enroller(model)
    if isinstance(loaded, Personalizer):
        persona = loaded.enroll(trials, refine=refine)
    elif refine:
        raise DeperError("--refine is for a run that describes. A scanpath run has no use for it.")
    else:
        persona = loaded.enroll(trials)
    if out is not None:
        persona.save(out)
    fit = sample = None
    if check and isinstance(loaded, Personalizer):
        fit = loaded.check(persona, trials, refined=refine)
        first = trials[0]
        (texts,) = loaded.describe_each(first.image, [persona])
        if isinstance(texts, list):  # Otherwise it cannot be read, as the check has said.
            sample = SampleText(first.name or str(first.image), texts[0], first.description)
    learned = persona.wording.summary() if persona.wording else _NO_WORDS
    return Enrolled(persona, fit, trials[0].subject or None, learned, sample)


def enroller(model: str | os.PathLike[str] | None) -> Personalizer | Looker:
    """Whichever of the two makes the personas of this run, or else of the starter model."""
    run = None if model is None else Run.find(model)
    if run is not None and run.fields["experiment"] == "scanpath":
        return Looker.load(run)
    return Personalizer.load(run)


def _of_study(study: Study, subject: str | None) -> Sequence[Trial]:
    log_exclusions(study.excluded)
    if subject is None and len(study.subjects) > 1:
        people = first_few(study.subjects, 8)
        raise DeperError(f"{study.path} has several people: {people}. Name one with --subject.")
    return study.trials_of(study.subjects[0] if subject is None else subject)


def _of_site(site: Site, source: object, subject: str | None) -> Sequence[Trial]:
    if not (trials := author_examples(site, subject or "")):
        raise DeperError(
            f"{source} has no descriptions.csv, and its pages have no alt text to learn from. "
            "Describe about five of its pictures, by hand or with `deper alt --review`."
        )
    return trials
