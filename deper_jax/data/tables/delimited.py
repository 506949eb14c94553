"""Splits delimited text into cells, and notices quotes that would swallow rows."""

import csv
import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from deper_jax.errors import DeperError

_SUFFIX = re.compile(r"\.[A-Za-z]{3,4}\b")


@dataclasses.dataclass
class CutOff(Exception):
    """The file ends in the middle of the row with this number."""

    number: int


def row_error(path: Path, number: int, message: str) -> DeperError:
    """Returns an error whose message begins with the file and the row."""
    return DeperError(f"{path}, row {number}: {message}")


def noting(lines: Iterable[str], seen: list[str]) -> Iterator[str]:
    """Yields the lines and appends each to `seen`, since a CSV reader shows only their cells."""
    for line in lines:
        seen.append(line)
        yield line


def lenient_records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    """Yields the cells of each record for as long as the text makes sense with this delimiter."""
    try:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error:  # With the wrong delimiter, anything can happen.
        return


def records(
    path: Path, text: Iterable[str], delimiter: str, number: int, spaced: bool
) -> Iterator[tuple[int, list[str], bool]]:
    """Yields each record's number, its cells, and whether its line break is missing.

    `number` is that of the first record. `spaced` says that a space follows each delimiter.
    """
    lines: list[str] = []
    bad_quote = (
        "a double quote opens a cell but does not close it at the cell's end. "
        'Put quotes around the whole cell, and write those inside it as "".'
    )
    reader = csv.reader(
        noting(text, lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            if len(lines) > 1 and swallowed_rows(
                cells, delimiter, spaced or f"{delimiter} " in lines[0].partition('"')[0]
            ):
                raise row_error(path, number, bad_quote)
            yield number, cells, lines[-1][-1] not in "\r\n"
            lines.clear()
            number += 1
    except csv.Error as error:
        if "end of data" in str(error) and len(lines) == 1 and lines[0][-1] not in "\r\n":
            raise CutOff(number) from None
        if "field limit" in str(error):
            bad_quote = f"a cell has over {csv.field_size_limit():,} characters, or {bad_quote}"
        raise row_error(path, number, bad_quote) from None


def swallowed_rows(cells: list[str], delimiter: str, spaced: bool = False) -> bool:
    """Whether a cell of several lines is really the end of one row and the start of another."""
    # A space after a comma tells prose from cells, unless the whole table was typed that way.
    separator = re.compile(re.escape(delimiter) + ("" if spaced else "(?! )"))
    for i, cell in enumerate(cells):
        first, *others = re.split(r"\r\n?|\n", cell)
        if (
            others
            and len(separator.findall(first)) >= len(cells) - 1 - i
            and len(separator.findall(others[-1])) >= i
        ):
            return True
        if any(_begins_like(line.split(delimiter), cells[:i]) for line in others):
            return True
    return False


def _begins_like(pieces: list[str], cells: list[str]) -> bool:
    """Whether a line has the same kind of file name in the same column as these leading cells."""
    return len(pieces) > len(cells) and any(
        (suffix := _SUFFIX.search(cell)) and piece.strip().lower().endswith(suffix[0].lower())
        for piece, cell in zip(pieces, cells, strict=False)
    )
