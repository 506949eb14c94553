"""Files of captions, whatever their layout, as records with named fields."""

import ast
import dataclasses
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from deper_jax.data.encoding import decode
from deper_jax.data.tables.rows import read_table
from deper_jax.errors import DeperError

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_OPENS_AS_JSON = re.compile(rb"[\s\0\xef\xbb\xbf\xfe\xff]*[{[]")  # After any byte order mark.
_WORD_GAPS = ("_", " ", "-", "")
_RECORD_FIELDS = {
    "image",
    "image_id",
    "file_name",
    "subject",
    "prediction",
    "caption",
    "reference",
    "references",
}


@dataclasses.dataclass(frozen=True)
class Record:
    """One line, row or entry of a file of captions. Its `place` names it in messages."""

    place: str
    fields: dict[str, Any]

    def error(self, message: str) -> DeperError:
        return DeperError(f"{self.place}: {message}")

    def name(self, *keys: str) -> str | None:
        """The id under the first of `keys` that has one, as text."""
        value = next((self.fields[key] for key in keys if not _is_null(self.fields.get(key))), "")
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if not isinstance(value, str | int | float):
            raise self.error(f"{keys[0]} must be a text or a number, not {value!r:.60}.")
        return unicodedata.normalize("NFC", str(value).strip()) or None

    def texts(self, *keys: str) -> list[str] | None:
        """The text or texts under the first of `keys` that has any; None if all are absent."""
        present = [key for key in keys if key in self.fields]
        if not present:
            return None
        key = next((key for key in present if self.fields[key]), present[0])
        value = self.fields[key]
        if key == "references" and isinstance(value, str) and value.startswith("["):
            value = self._parse_list(value)
        texts = []
        for item in value if isinstance(value, list) else [value]:
            text = item.get("caption", item) if isinstance(item, dict) else item
            if not isinstance(text, str) and not _is_null(text):
                raise self.error(f"{key} must be text, not {text!r:.60}.")
            texts.append(unicodedata.normalize("NFC", text) if isinstance(text, str) else "")
        return texts

    def number(self, key: str) -> float:
        """The number under `key`, or NaN for a null."""
        value = self.fields[key]
        try:
            return math.nan if value in (None, "") else float(value)
        except (TypeError, ValueError):
            raise self.error(f"{key} must be a number or null, not {value!r:.60}.") from None

    def _parse_list(self, cell: str) -> Any:
        for parse in (json.loads, ast.literal_eval):  # pandas writes lists as Python does.
            try:
                return parse(cell)
            except (ValueError, SyntaxError, TypeError):
                continue
        raise self.error('references must be a list, such as ["A dog.", "A puppy."].')


def read_records(
    path: Path, required: Sequence[str], optional: Sequence[str], numbers: Sequence[str] = ()
) -> list[Record]:
    """Reads JSON, JSON lines or a table. The arguments after `path` name a table's columns."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise DeperError(f"Cannot read {path}: {error.strerror}.") from error
    suffix = path.suffix.lower()
    if suffix in _JSON_SUFFIXES or (suffix not in _TABLE_SUFFIXES and _OPENS_AS_JSON.match(data)):
        records = list(_json_records(path, decode(data, path)[0]))
    else:
        records = list(_table_records(path, required, optional, numbers))
    if not records:
        raise DeperError(f"{path} holds no captions.")
    return records


def _table_records(
    path: Path, required: Sequence[str], optional: Sequence[str], numbers: Sequence[str]
) -> Iterator[Record]:
    """Yields a record for each row of a table.

    An optional column may be spelled in words, as "Own Wins" is for `own_wins`.
    """
    keys = {key.replace("_", gap): key for key in (*optional, *numbers) for gap in _WORD_GAPS}
    for row in read_table(path, required, list(keys)):
        fields: dict[str, Any] = {}
        for column, text in row.cells.items():
            key = keys.get(column, column)
            if key in fields:
                raise DeperError(f"{path}: two columns both mean {key}. Keep one.")
            fields[key] = row.as_float(column) if key in numbers else text
        yield Record(f"{path}, row {row.number}", fields)


def _json_records(path: Path, text: str) -> Iterator[Record]:
    for line, value in _json_values(path, text):
        if isinstance(value, dict) and isinstance(value.get("annotations"), list):
            value = _with_file_names(value["annotations"], value.get("images"))
        if isinstance(value, list):
            yield from (_record(f"{path}, entry {n}", each) for n, each in enumerate(value, 1))
        elif isinstance(value, dict) and not value.keys() & _RECORD_FIELDS:
            for image, captions in value.items():
                yield Record(f"{path}, id {image}", {"image": image, "caption": captions})
        else:
            yield _record(f"{path}, line {line}", value)


def _with_file_names(annotations: list[Any], images: Any) -> list[Any]:
    """A COCO file's annotations, each with the `file_name` that its list of images gives."""
    listed = [each for each in images if isinstance(each, dict)] if isinstance(images, list) else []
    files = {str(image.get("id")): image.get("file_name") for image in listed}
    return [
        {"file_name": files.get(str(each.get("image_id")))} | each
        if isinstance(each, dict)
        else each
        for each in annotations
    ]


def _json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line on which it starts."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := dict(pairs)) < len(pairs):
            repeated = [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]
            raise DeperError(
                f"{path}: the object at line {line} repeats {', '.join(repeated[:10])}. "
                "Keep one of each."
            )
        return fields

    decoder = json.JSONDecoder(object_pairs_hook=refuse_repeats)
    line, position = 1, 0
    while position < len(text):
        if text[position] in " \t\r\n\ufeff":
            end = position + 1
        else:
            try:
                value, end = decoder.raw_decode(text, position)
            except json.JSONDecodeError as error:
                raise DeperError(
                    f"{path}, line {error.lineno}: this is not valid JSON ({error.msg}: column "
                    f"{error.colno}). Mend it, or write the file again if it was cut short."
                ) from None
            yield line, value
        line += text.count("\n", position, end)
        position = end


def _record(place: str, value: Any) -> Record:
    if not isinstance(value, dict):
        raise DeperError(
            f"{place}: expected an object with an image and a text, not {value!r:.60}."
        )
    return Record(place, value)


def _is_null(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
