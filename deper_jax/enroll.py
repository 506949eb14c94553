"""`deper enroll`: from one person's rows in a study to a persona file."""

import os
from typing import NamedTuple

from deper_jax.data.study.exclusions import log_exclusions
from deper_jax.data.study.study import Study
from deper_jax.deper.persona_check import PersonaCheck
from deper_jax.deper.personalizer import Personalizer
from deper_jax.storage.persona import Persona, check_destination


class Enrolled(NamedTuple):
    """The `persona` that was written, and the `check` of its fit, if one was asked for."""

    persona: Persona
    check: PersonaCheck | None


def enroll(
    study: str | os.PathLike[str],
    subject: str,
    out: str | os.PathLike[str],
    *,
    model: str | os.PathLike[str] | None = None,
    refine: bool = False,
    check: bool = True,
) -> Enrolled:
    """Writes the persona of `subject` to `out`, which may replace another persona and nothing else.

    Args:
        model: A trained run. By default it is the starter model.
        refine: Add a few gradient steps on the person's trials.
        check: Compare the persona with the average one, on examples that it was not made from.
    """
    check_destination(out)
    loaded = Study.load(study)
    log_exclusions(loaded.excluded)
    trials, personalizer = loaded.trials_of(subject), Personalizer.load(model)
    persona = personalizer.enroll(trials, refine=refine)
    persona.save(out)
    return Enrolled(persona, personalizer.check(persona, trials, refined=refine) if check else None)
