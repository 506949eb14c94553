"""The end of every `deper prepare`: read the new study as training will, and show what it holds."""

import dataclasses
import logging
from pathlib import Path

from deper_jax.data.study import prepared
from deper_jax.data.study.study import Study
from deper_jax.report.overlays import write_overlays

log = logging.getLogger(__name__)


def review(folder: Path) -> tuple[Study, list[str]]:
    """Completes the list of exclusions, and writes the page of overlays.

    Returns:
        The study, whose exclusions begin with those of its source, and the source's notes.
    """
    log.info("Checking %s and its images.", folder)
    study = Study.load(folder)
    own = [dataclasses.replace(row, file=str(folder / row.file)) for row in study.excluded]
    excluded = sorted(prepared.read_exclusions(folder), key=lambda row: (row.file, row.row)) + own
    study = Study(study.path, study.trials, excluded)
    notes = prepared.read_record(folder)["notes"]
    prepared.write_exclusions(folder, excluded)
    write_overlays(folder / prepared.PAGE, study, notes)
    return study, notes
