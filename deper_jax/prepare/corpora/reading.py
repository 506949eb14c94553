"""What the readers of corpora share: JSON, pictures by id, and progress that can be resumed."""

import collections
import filecmp
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from tqdm.auto import tqdm

from deper_jax.data.images import find_images
from deper_jax.data.study.writer import StudyWriter
from deper_jax.errors import DeperError

T = TypeVar("T")

MAX_RECORD = 32 * 2**20
_NUMBERED = re.compile(r"(?:coco_[a-z]+\d{4}_)?0*(\d+)")


class UnreadableRecord(DeperError):
    """A record that cannot be used. The message is a reason, as in `Exclusion`."""


def read_small(path: Path) -> bytes:
    """Reads a file that holds one record, and refuses one of over MAX_RECORD bytes."""
    if path.stat().st_size > MAX_RECORD:
        raise UnreadableRecord(f"file too large: the limit is {MAX_RECORD // 2**20} MB")
    return path.read_bytes()


def read_json(path: Path, schema: type[T]) -> T:
    """Reads the fields that `schema` names from a file that holds one record."""
    try:
        return msgspec.convert(json.loads(read_small(path)), schema, strict=False)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise unreadable(error) from None


def unreadable(error: Exception) -> UnreadableRecord:
    """Turns a parser's error into the reason for excluding the record."""
    if isinstance(error, UnicodeError):
        return UnreadableRecord("text is not UTF-8")
    if isinstance(error, msgspec.ValidationError):
        return UnreadableRecord(f"unexpected fields: {error}")
    return UnreadableRecord(f"not valid JSON: {error}")


def encoding_of(path: Path) -> str:
    """Returns the encoding of a JSON file, which its first four bytes tell."""
    with path.open("rb") as file:
        return json.detect_encoding(file.read(4))


class PictureIndex:
    """Finds pictures by id, so that `9` is 9.jpg, 000000000009.jpg or COCO's longer name.

    Of several with one id a JPEG wins, since masks are kept as PNG, and then the exact spelling.
    Any that remain must be copies of each other.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._names: dict[str, list[str]] = collections.defaultdict(list)
        for path in find_images([root]):
            self._names[_key(path.stem)].append(path.relative_to(root).as_posix())

    def name(self, image_id: str) -> str:
        """Returns the picture's path under the root, or raises UnreadableRecord."""
        names = self._names.get(_key(image_id))
        if not names:
            raise UnreadableRecord(f"image not found: {image_id}")
        names = [name for name in names if name.lower().endswith((".jpg", ".jpeg"))] or names
        first, *others = [name for name in names if Path(name).stem == image_id] or names
        for other in others:
            if not filecmp.cmp(self._root / first, self._root / other, shallow=False):
                raise UnreadableRecord(f"ambiguous image name: {image_id} fits {first} and {other}")
        return first


def _key(image_id: str) -> str:
    key = image_id.strip().casefold()
    return numbered[1] if (numbered := _NUMBERED.fullmatch(key)) else key


def stamps(files: Iterable[Path]) -> list[Any]:
    """Returns each file's path, size and time of change.

    They tell an interrupted job whether its sources are still the same.
    """
    stats = ((file, file.stat()) for file in files)
    return [(str(file.resolve()), stat.st_size, stat.st_mtime_ns) for file, stat in stats]


def in_batches(
    items: Iterable[T],
    writer: StudyWriter,
    counts: collections.Counter[str],
    *,
    size: int,
    total: int,
    unit: str,
) -> Iterator[list[T]]:
    """Yields the items that `writer` has not had yet, with a checkpoint after each batch.

    `counts` are saved with each checkpoint, and become notes in the summary.
    """
    done, counted = writer.position or (0, {})
    counts.update(counted)
    remaining = itertools.islice(items, done, None)
    with tqdm(desc="converting", total=total, initial=done, unit=unit, delay=2) as progress:
        while batch := list(itertools.islice(remaining, size)):
            yield batch
            done += len(batch)
            writer.checkpoint([done, dict(counts)])
            progress.update(len(batch))
    writer.record.notes += [
        f"{what}: {count:,}." for what, count in sorted(counts.items()) if count
    ]
