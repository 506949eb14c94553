"""Chooses a collection's pictures, once, and puts them in its folder."""

import itertools
import logging
import random
import shutil
from pathlib import Path

from deper_jax.data.collection.records import Plan, read_record, write_record
from deper_jax.data.files import file_digest
from deper_jax.data.images import ImageError, find_images, verify_image
from deper_jax.data.study.drawing import COLOURS, Thing, draw_scene
from deper_jax.data.study.image_folder import ImageFolder, check_image_folder
from deper_jax.data.study.prepared import remove
from deper_jax.data.study.table_files import find_table
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

PLAN = "collect.json"
EXAMPLES, COMPARISONS = 5, 15


def settle_plan(
    folder: Path, images: Path | None, examples: int | None, comparisons: int | None
) -> Plan:
    """The folder's plan, which is made at the first start. What is None is left open."""
    if not (folder / PLAN).exists():
        write_record(folder / PLAN, _new_plan(folder, images, examples, comparisons))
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


def _new_plan(
    folder: Path, images: Path | None, examples: int | None, comparisons: int | None
) -> Plan:
    own, draft = folder / "images", folder / ".images"
    if any(find_table(folder, table) for table in ("descriptions", "fixations", "boxes")):
        raise DeperError(
            f"{folder} is a study that `deper serve` did not make. To collect on its pictures, "
            f"name a new folder and add --images {own}."
        )
    if own.exists():
        plan = _choose(images or own, examples, comparisons)
        _check_copies(plan, folder, images or own)
        return plan
    remove(draft)
    if images:
        plan = _choose(images, examples, comparisons)
        for name in plan.pictures:
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(images / name, draft / name)
    else:
        plan = _draw(draft, examples, comparisons)
    draft.replace(own)
    return plan


def _choose(images: Path, examples: int | None, comparisons: int | None) -> Plan:
    """The first usable pictures, by name."""
    check_image_folder(images)
    files, folder = find_images([images]), ImageFolder(images)
    usable = (name for file in files if (name := _usable_name(file, folder)))
    names = list(itertools.islice(usable, sum(_counts(examples, comparisons))))
    plan = _divide(names, examples, comparisons, str(images))
    if len(names) < len(files):
        log.info("Using %d of the %d pictures in %s.", len(names), len(files), images)
    return plan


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


def _draw(draft: Path, examples: int | None, comparisons: int | None) -> Plan:
    luck, trios = random.Random(0), list(itertools.permutations(COLOURS, 3))
    luck.shuffle(trios)
    names = [f"drawing{number + 1:02}.png" for number in range(len(trios))]
    plan = _divide(names, examples, comparisons, "Without --images, the set of drawings")
    draft.mkdir()
    for name, kinds in zip(plan.pictures, trios, strict=False):
        sizes = luck.sample([0.38, 0.29, 0.23], 3)
        rights = itertools.accumulate(size + 0.025 for size in sizes)
        draw_scene(
            Thing(kind, luck.choice(COLOURS[kind]), right - size / 2, size)
            for kind, size, right in zip(kinds, sizes, rights, strict=True)
        ).save(draft / name)
    return plan


def _counts(examples: int | None, comparisons: int | None) -> tuple[int, int]:
    return examples or EXAMPLES, COMPARISONS if comparisons is None else comparisons


def _divide(names: list[str], examples: int | None, comparisons: int | None, source: str) -> Plan:
    """A count that was asked for must be met, and a default one shrinks to fit."""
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
