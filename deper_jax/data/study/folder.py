"""Reads a study folder: finds its tables and joins them."""

import dataclasses
import logging
from pathlib import Path

from deper_jax.data.study.attention_table import read_boxes, read_fixations
from deper_jax.data.study.description_table import usable_descriptions
from deper_jax.data.study.exclusions import Exclusion
from deper_jax.data.study.image_folder import ImageFolder
from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

_LAYOUT = "A study is a folder with descriptions.csv and images/."


def read_folder(folder: Path) -> tuple[list[Trial], list[Exclusion]]:
    if not folder.is_dir():
        problem = "is not a folder" if folder.exists() else "does not exist"
        raise DeperError(f"{folder} {problem}. {_LAYOUT}")
    if not (descriptions := find_table(folder, "descriptions")):
        raise DeperError(f"{folder} has no descriptions.csv. {_LAYOUT}")
    roots = _find(folder, "images")
    if roots and roots[0].is_symlink() and not roots[0].exists():
        raise DeperError(
            f"{roots[0]} is a link to {roots[0].readlink()}, which does not exist. "
            "Put the pictures back there, or replace the link with their folder or a link to it."
        )
    if not roots or not roots[0].is_dir():
        raise DeperError(f"{folder} has no folder images/. {_LAYOUT}")
    images = ImageFolder(roots[0])

    trials, excluded = usable_descriptions(descriptions, images)
    for field, read in (("fixations", read_fixations), ("boxes", read_boxes)):
        if table := find_table(folder, field):
            arrays, faults = read(table, trials, images)
            excluded += faults
            for i, values in arrays.items():
                trials[i] = dataclasses.replace(trials[i], **{field: values})  # type: ignore[arg-type]
    return trials, excluded


def find_table(folder: Path, stem: str) -> Path | None:
    tables = _find(folder, f"{stem}.csv", f"{stem}.tsv", f"{stem}.xlsx")
    if len(tables) > 1:
        log.warning("Reading %s, and not %s beside it.", tables[0], tables[1].name)
    if not tables and (others := _find(folder, f"{stem}.xls", f"{stem}.ods", f"{stem}.txt")):
        raise DeperError(f"{others[0]} is not read. Save it as {stem}.csv or {stem}.xlsx.")
    return tables[0] if tables else None


def _find(folder: Path, *names: str) -> list[Path]:
    """The entries with these names in any case, in the order of `names`, lower case first."""
    entries = sorted(folder.iterdir(), reverse=True)
    return [entry for name in names for entry in entries if entry.name.lower() == name]
