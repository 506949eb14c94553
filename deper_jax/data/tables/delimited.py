"""Splits delimited text into cells, and notices quotes that would swallow rows."""

import csv
import dataclasses
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from deper_jax.errors import DeperError


@dataclasses.dataclass
class CutOff(Exception):
    number: int


def row_error(path: Path, number: int, message: str) -> DeperError:
    return DeperError(f"{path}, row {number}: {message}")


def lenient_records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error:  # With the wrong delimiter, anything can happen.
        return


def records(
    path: Path, text: Iterable[str], delimiter: str, number: int
) -> Iterator[tuple[int, list[str], bool]]:
    """Each record's number, its cells, and whether its line break is missing."""
    lines: list[str] = []

    def remember(line: str) -> str:
        lines.append(line)
        return line

    bad_quote = (
        "a double quote opens a cell but does not close it at the cell's end. "
        'Put quotes around the whole cell, and write those inside it as "".'
    )
    reader = csv.reader(
        map(remember, text), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            if len(lines) > 1 and swallowed_rows(cells, delimiter):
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


def swallowed_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines is really the end of one row and the start of another."""
    separator = re.compile(re.escape(delimiter) + "(?! )")  # Prose has a space after its commas.
    for i, cell in enumerate(cells):
        first, *others = re.split(r"\r\n?|\n", cell)
        if (
            others
            and len(separator.findall(first)) >= len(cells) - 1 - i
            and len(separator.findall(others[-1])) >= i
        ):
            return True
    return False
