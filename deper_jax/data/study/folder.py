"""Reads a study folder: finds its tables and joins them."""

import dataclasses
from pathlib import Path

from deper_jax.data.study.attention_table import read_boxes, read_fixations
from deper_jax.data.study.description_table import read_descriptions
from deper_jax.data.study.exclusions import Exclusion
from deper_jax.data.study.image_folder import ImageFolder
from deper_jax.data.study.table_files import (
    find_entries,
    find_table,
    refuse_differing_copies,
    refuse_unread_attention,
)
from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError

_LAYOUT = "A study is a folder with descriptions.csv and images/."


def read_folder(folder: Path) -> tuple[list[Trial], list[Exclusion]]:
    """Returns the usable trials in file order, and an exclusion for each row that is left out."""
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise DeperError(f"{folder} {problem}. {_LAYOUT}")
    if not (descriptions := find_table(folder, "descriptions")):
        raise DeperError(f"{folder} has no descriptions.csv. {_LAYOUT}")
    roots = find_entries(folder, "images")
    if roots and roots[0].is_symlink() and not roots[0].exists():
        raise DeperError(
            f"{roots[0]} is a link to {roots[0].readlink()}, which does not exist. "
            "Put the pictures back there, or replace the link with their folder or a link to it."
        )
    if not roots or not roots[0].is_dir():
        raise DeperError(f"{folder} has no folder images/. {_LAYOUT}")
    images = ImageFolder(roots[0])

    refuse_differing_copies(descriptions, "descriptions")
    described = read_descriptions(descriptions, images)
    trials, excluded = list(described.trials), list(described.excluded)
    for field, read in (("fixations", read_fixations), ("boxes", read_boxes)):
        if table := find_table(folder, field):
            refuse_differing_copies(table, field)
            arrays, faults = read(table, described, images)
            excluded += faults
            for i, values in arrays.items():
                trials[i] = dataclasses.replace(trials[i], **{field: values})  # type: ignore[arg-type]
    refuse_unread_attention(folder, trials)
    return trials, excluded
