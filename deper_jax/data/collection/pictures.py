"""Chooses a collection's pictures, once, and puts them in its folder."""

import itertools
import logging
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from deper_jax.data.collection.records import Credit, Credits, Plan, read_record, write_record
from deper_jax.data.files import file_digest
from deper_jax.data.images import ImageError, find_images, verify_image
from deper_jax.data.study.image_folder import ImageFolder, check_image_folder
from deper_jax.data.study.prepared import remove
from deper_jax.data.study.table_files import find_table
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

PLAN, CREDITS = "collect.json", "credits.json"
EXAMPLES, COMPARISONS = 5, 15


def settle_plan(
    folder: Path,
    images: Path | None,
    examples: int | None,
    comparisons: int | None,
    fallback: Path | None,
) -> Plan:
    """Returns the folder's plan, which is made at the first start and checked at every later one.

    An option that is None takes the plan's value. A new study that has no pictures and is given
    none takes `images/` and `credits.json` from `fallback`.
    """
    if not (folder / PLAN).exists():
        write_record(folder / PLAN, _new_plan(folder, images, examples, comparisons, fallback))
    plan = read_record(folder / PLAN, Plan)
    for option, count in (("examples", examples), ("comparisons", comparisons)):
        if count not in (None, begun := len(getattr(plan, option))):
            raise DeperError(
                f"{folder} was begun with --{option} {begun}. Leave the option out, "
                "or collect in a new folder."
            )
    own = ImageFolder(folder / "images")
    for name in plan.pictures:
        if problem := own.match(name).problem:
            raise DeperError(f"{folder / PLAN}: {problem}. Restore the picture or this file.")
        verify_image(own.root / name)
    if images:
        _check_copies(plan, folder, images)
    return plan


def read_credits(folder: Path) -> dict[str, Credit]:
    """Returns the credit of each picture that has one, by the picture's name."""
    return read_record(folder / CREDITS, Credits).pictures if (folder / CREDITS).exists() else {}


def _new_plan(
    folder: Path,
    images: Path | None,
    examples: int | None,
    comparisons: int | None,
    fallback: Path | None,
) -> Plan:
    own, draft = folder / "images", folder / ".images"
    if any(find_table(folder, table) for table in ("descriptions", "fixations", "boxes")):
        raise DeperError(
            f"{folder} is a study that `deper serve` did not make. To collect on its pictures, "
            f"name a new folder and add --images {own}."
        )
    if own.exists():
        plan = _choose(images or own, examples, comparisons, str(images or own))
        _check_copies(plan, folder, images or own)
        return plan
    if images:
        plan = _choose(images, examples, comparisons, str(images))
    elif fallback:
        images = fallback / "images"
        plan = _choose(images, examples, comparisons, "Without --images, the built-in set")
        credits = {name: c for name, c in read_credits(fallback).items() if name in plan.pictures}
        write_record(folder / CREDITS, Credits(credits | read_credits(folder)))
    else:
        raise DeperError(f"{folder} has no pictures. Give a folder of them as --images.")
    remove(draft)
    for name in plan.pictures:
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(images / name, draft / name)
    draft.replace(own)
    return plan


def _choose(images: Path, examples: int | None, comparisons: int | None, source: str) -> Plan:
    """Takes the first usable pictures by name. `source` is what a refusal calls their folder."""
    check_image_folder(images)
    files, folder = find_images([images]), ImageFolder(images)
    usable = (name for file in _distinct(files) if (name := _usable_name(file, folder)))
    names = list(itertools.islice(usable, sum(_counts(examples, comparisons))))
    plan = _divide(names, examples, comparisons, source)
    if len(names) < len(files):
        log.info("Using %d of the %d pictures.", len(names), len(files))
    return plan


def _distinct(files: Iterable[Path]) -> Iterator[Path]:
    """Passes over copies, so that nobody compares on a picture that they gave as an example."""
    firsts: dict[str, Path] = {}
    for file in files:
        if file.is_file() and (first := firsts.setdefault(file_digest(file), file)) != file:
            log.warning("Passed over %s: it is a copy of %s.", file, first.name)
        else:
            yield file


def _usable_name(file: Path, folder: ImageFolder) -> str | None:
    name = file.relative_to(folder.root).as_posix()
    try:
        if not name.isprintable() or folder.match(name.strip()).name != name:
            raise ImageError(ascii(name), "a table cannot hold this name; rename the file")
        verify_image(file)
    except ImageError as error:
        log.warning("Passed over %s", error)
        return None
    return name


def _counts(examples: int | None, comparisons: int | None) -> tuple[int, int]:
    return examples or EXAMPLES, COMPARISONS if comparisons is None else comparisons


def _divide(names: list[str], examples: int | None, comparisons: int | None, source: str) -> Plan:
    """Meets a count that was asked for or refuses it, and shrinks a default one to fit."""
    if len(names) < (needed := (examples or 1) + (comparisons or 0)):
        raise DeperError(
            f"{source} has {len(names)} usable picture(s), and {needed} are needed. "
            "Add pictures, or lower --examples or --comparisons."
        )
    first, second = _counts(examples, comparisons)
    first = min(first, len(names) - (comparisons or 0))
    return Plan(names[:first], names[first : first + second])


def _check_copies(plan: Plan, folder: Path, images: Path) -> None:
    for name in plan.pictures:
        pair = images / name, folder / "images" / name
        if not all(path.is_file() for path in pair) or len(set(map(file_digest, pair))) > 1:
            raise DeperError(
                f"{folder} has pictures already, and they are not those of {images}. "
                "Leave --images out, or collect in a new folder."
            )
