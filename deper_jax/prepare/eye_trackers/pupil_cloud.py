"""What Pupil Cloud keeps beside a mapper's fixations: who wore the glasses, and the picture."""

from collections.abc import Mapping
from pathlib import Path

from deper_jax.data.images import image_size
from deper_jax.data.tables.rows import column_name, read_table
from deper_jax.prepare.eye_trackers.export import SECONDS, Export, Size

_START = "section start time [ns]"


def sections_of(fixations: Path) -> Path | None:
    """Returns the sections.csv beside a table of fixations, if there is one."""
    path = fixations.with_name("sections.csv")
    return path if path.is_file() else None


def add_sections(
    export: Export, sections: Path, columns: Mapping[str, str], *, has_subject: bool
) -> None:
    """Fills in each fixation's onset, and any of `columns` that it lacks, from sections.csv.

    Unless the export `has_subject`, the wearer is taken as the subject.
    """
    wanted = ({} if has_subject else {"subject": "wearer name"}) | dict(columns)
    wanted = {role: column_name(name) for role, name in wanted.items()}
    ids = ("section id", "recording id")
    table = read_table(sections, [*wanted.values()], [*ids, _START])
    rows = {row[key]: row for row in table for key in ids}
    for fixation in export.fixations:
        if row := rows.get(str(fixation.showing)):
            fixation.onset = row.as_float(_START) * SECONDS["ns"]
            for role, name in wanted.items():
                setattr(fixation, role, row[name])
        elif not fixation.problem:
            fixation.problem = "its section is not in sections.csv"


def reference_size(fixations: Path) -> Size | None:
    """Returns the size of the reference image beside a table of fixations, if there is one."""
    found = sorted(fixations.parent.glob("reference_image.*"))
    return image_size(found[0]) if found else None
