"""The end of every `deper prepare`: read the new study as training will, and show what it holds."""

import logging
from pathlib import Path
from typing import NamedTuple

from deper_jax.data.study import prepared
from deper_jax.data.study.study import Study
from deper_jax.report.overlays import write_overlays

log = logging.getLogger(__name__)


class PreparedStudy(NamedTuple):
    """What each kind of `deper prepare` returns.

    Attributes:
        study: The study as training will read it. Its exclusions begin with those of its source.
        notes: Sentences on what was read and what was assumed.
    """

    study: Study
    notes: list[str]

    @property
    def exclusions(self) -> Path:
        """The table of every row that was left out."""
        return self.study.path / prepared.EXCLUDED

    @property
    def overlays(self) -> Path:
        """The page that draws each trial's attention on its picture."""
        return self.study.path / prepared.PAGE


def review(folder: Path) -> PreparedStudy:
    """Completes a new study's list of exclusions, and writes its page of overlays."""
    log.info("Checking %s and its images.", folder)
    study, record = Study.load(folder), prepared.read_record(folder)
    assert record is not None
    of_source = sorted(prepared.read_exclusions(folder), key=lambda row: (row.file, row.row))
    study = Study(study.path, study.trials, [*of_source, *study.excluded])
    with prepared.naming_a_full_disk(folder):
        prepared.write_exclusions(folder, study.excluded)
        write_overlays(folder / prepared.PAGE, study, record)
    return PreparedStudy(study, record.notes)
