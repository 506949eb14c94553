"""Reads predictions, and joins them with their references."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import mode

from deper_jax.errors import DeperError, unknown
from deper_jax.metrics.image_names import match_images
from deper_jax.metrics.records import Record, read_records
from deper_jax.metrics.rows import Id, Row, list_ids

_VALUES = ("nll", "own_wins")
_PREDICTIONS = ("prediction", "caption", "description")
_INLINE_REFERENCES = ("references", "reference")
_FILED_REFERENCES = (*_INLINE_REFERENCES, "description", "caption")

# The rows of each group. In a file that names no groups, all are under None.
Groups = dict[str | None, list[Row]]


def read_predictions(
    path: Path, references: Path | None = None, *, group: str | None = None, subset: bool = False
) -> list[Row]:
    """Reads the rows of one `group`, or of all, from a file of predictions.

    `subset` allows references that have no prediction.
    """
    groups = read_groups(path, references, group=group, subset=subset)
    return [row for rows in groups.values() for row in rows]


def read_groups(
    path: Path, references: Path | None = None, *, group: str | None = None, subset: bool = False
) -> Groups:
    """Reads the same rows as `read_predictions`, but keeps them by group."""
    return _groups(_read(path), path, references, group, subset)


def read_rival(
    path: Path, ours: Groups, references: Path | None, *, group: str | None, subset: bool
) -> Groups:
    """Reads another system's rows, and groups each image and subject as `ours` does."""
    records = _read(path)
    named = group if any(record.name("group") for record in records) else None
    theirs = _groups(records, path, references, named, subset)
    if theirs.keys() == ours.keys():
        return theirs
    rows = [row for rows in theirs.values() for row in rows]
    ids = {name: {(row.image, row.subject) for row in rows} for name, rows in ours.items()}
    extra = {(row.image, row.subject) for row in rows}.difference(*ids.values())
    if extra and group is None:
        raise DeperError(
            f"Only {path} has a prediction for {list_ids(extra)}. A paired test needs the same "
            "images and subjects on both sides."
        )
    return {name: [row for row in rows if (row.image, row.subject) in ids[name]] for name in ids}


def _read(path: Path) -> list[Record]:
    optional = ("subject", "scene", "group", "round", *_PREDICTIONS, *_INLINE_REFERENCES)
    return read_records(path, ("image",), optional, _VALUES)


def _groups(
    records: list[Record], path: Path, references: Path | None, group: str | None, subset: bool
) -> Groups:
    chosen = _by_group(records, group, path)
    for each in chosen.values():
        _check_ids(each, path)
    if references is None:
        return {
            name: [_row(record, _id(record)[0], _own_references(record)) for record in each]
            for name, each in chosen.items()
        }
    return _join(chosen, records, path, references, subset)


def _by_group(
    records: list[Record], wanted: str | None, path: Path
) -> dict[str | None, list[Record]]:
    """Groups the records by their `group` field, or keeps only the `wanted` group.

    A group that is typed in several ways, as `seen` and `Seen.`, bears its commonest name.
    """
    alike = defaultdict(list)
    for record in records:
        alike[_plain(record.name("group") or "")].append(record)
    groups = {mode(record.name("group") for record in each): each for each in alike.values()}
    if None in groups and len(groups) > 1:
        raise groups[None][0].error("there is no group, unlike in other rows. Fill it in.")
    if wanted is not None:
        if _plain(wanted) not in alike:
            raise DeperError(f"{path}: {unknown('group', wanted, filter(None, groups))}")
        return {wanted: alike[_plain(wanted)]}
    if "settings" in groups and len(groups) > 1:
        raise groups["settings"][0].error('the result keeps the name "settings". Rename the group.')
    return {name: groups[name] for name in sorted(groups, key=str)}


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().removesuffix(".")


def _join(
    chosen: Mapping[str | None, list[Record]],
    records: list[Record],
    path: Path,
    references: Path,
    subset: bool,
) -> Groups:
    """Gives the `chosen` records their references, and the ids that those use for images."""
    sources = read_records(references, ("image",), ("subject", *_FILED_REFERENCES))
    by_subject = all(any(each.name("subject") for each in side) for side in (records, sources))
    texts, files = defaultdict(list), {}
    for source in sources:
        image, subject = _id(source)
        files[image] = source.name("file_name") or image
        for text in _references(source, _FILED_REFERENCES, "Give each entry a reference."):
            texts[image, subject if by_subject else None].append(text)
    try:
        images = match_images((_id(record)[0] for record in records), files)
    except DeperError as error:
        raise DeperError(f"{path}: {error} Name the images as {references} does.") from None

    def key(record: Record) -> Id:
        image, subject = _id(record)
        return images.get(image, image), subject if by_subject else None

    if orphans := {key(record) for each in chosen.values() for record in each} - texts.keys():
        raise DeperError(
            f"{references} has no reference for {list_ids(orphans)}. "
            f"Check that it uses the same ids as {path}."
        )
    if not subset and (unpredicted := texts.keys() - set(map(key, records))):
        raise DeperError(
            f"{path} has no prediction for {list_ids(unpredicted)}. "
            "Add them, or pass --subset to score only the predictions that it has."
        )
    return {
        name: [_row(record, key(record)[0], texts[key(record)]) for record in each]
        for name, each in chosen.items()
    }


def _check_ids(records: Sequence[Record], path: Path) -> None:
    counts = Counter((_id(record), record.name("round")) for record in records)
    if repeated := {each for (each, _), count in counts.items() if count > 1}:
        raise DeperError(
            f"{path} has more than one prediction for {list_ids(repeated)}. "
            "Keep one for each image and subject."
        )
    unnamed = [record for record in records if not record.name("subject")]
    if 0 < len(unnamed) < len(records):
        raise unnamed[0].error("there is no subject, unlike in other rows. Fill it in.")
    scenes: dict[str, str | None] = {}
    for record in records:
        image, scene = _id(record)[0], record.name("scene")
        if scenes.setdefault(image, scene) != scene:
            raise record.error(f"{image} has another scene in an earlier row. Give it just one.")


def _id(record: Record) -> Id:
    image = record.name("image", "image_id", "file_name")
    if image is None:
        raise record.error("there is no image. Give each prediction and reference one.")
    return image, record.name("subject")


def _references(record: Record, keys: Sequence[str], remedy: str) -> list[str]:
    texts = record.texts(*keys)
    if texts is None:
        raise record.error(f"there is no {' or '.join(keys)}. {remedy}")
    return [text for text in texts if text.strip()]


def _own_references(record: Record) -> list[str]:
    texts = _references(record, _INLINE_REFERENCES, "Add one, or name a file with --references.")
    if not texts:
        raise record.error("the reference is empty. Fill it in, or delete the row.")
    return texts


def _row(record: Record, image: str, references: Sequence[str]) -> Row:
    predictions = record.texts(*[key for key in _PREDICTIONS if key in record.fields][:1])
    if predictions is None:
        raise record.error('there is no prediction. Give it that name, with "" for an empty one.')
    if len(predictions) > 1:
        raise record.error(
            f"there are {len(predictions)} predictions. Keep one, and check that this is not "
            "the file of references."
        )
    return Row(
        image=image,
        prediction="".join(predictions),
        references=tuple(references),
        subject=record.name("subject"),
        scene=record.name("scene"),
        values={key: record.number(key) for key in _VALUES if key in record.fields},
    )
