"""Tables as people save them: delimited text in any common dialect, or an Excel workbook."""

import codecs
import csv
import dataclasses
import io
import itertools
import logging
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

_HEADER_WITHIN = 50
_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_NO_NUMBER = frozenset({"na", "n/a", "#n/a", "nan", "null"})


@dataclasses.dataclass(slots=True)
class Row:
    """One row's text by column, without outer whitespace.

    Attributes:
        number: As a spreadsheet shows it: from 1, with the header and empty rows counted.
        cells: The required columns, and those optional ones that the table has.
        unterminated: The file ends without a line break, so this row's last cell may be cut short.
    """

    path: Path
    number: int
    cells: dict[str, str]
    unterminated: bool = False

    def __getitem__(self, column: str) -> str:
        """The cell's text; empty for an optional column that the table lacks."""
        return self.cells.get(column, "")

    def as_float(self, column: str) -> float:
        """The cell's number, with a decimal point or comma; NaN if it is empty or says `NA`."""
        if not (text := self.cells.get(column)):
            return math.nan
        try:
            value = float(text.replace(",", ".").replace("−", "-"))
        except ValueError:
            value = math.nan
        if (math.isfinite(value) and "_" not in text) or text.lower() in _NO_NUMBER:
            return value
        raise self.error(
            f"{column} is {text[:40]!r}, which is not a number. "
            "Write it like 0.25, without a unit or thousands separator."
        )

    def error(self, message: str) -> DeperError:
        return row_error(self.path, self.number, message)


def row_error(path: Path, number: int, message: str) -> DeperError:
    return DeperError(f"{path}, row {number}: {message}")


def read_table(
    path: str | os.PathLike[str],
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    on_cut_off: Callable[[int], None] | None = None,
) -> Iterator[Row]:
    """Yields the rows under the header, one at a time, leaving out empty ones.

    Args:
        path: A CSV, TSV or .xlsx file.
        required: Lower-case names of the columns that identify the header.
        optional: Further columns to read where present. All others are ignored.
        on_cut_off: Given the number of a last row that was cut off, which is otherwise an error.
    """
    path = Path(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise DeperError(f"Cannot read {path}: {error.strerror}.") from error
    read = _workbook_rows if data.startswith(b"PK\x03\x04") else _text_rows
    try:
        yield from read(path, data, required, optional)
    except _CutOff as cut:
        if on_cut_off is None:
            message = "the file ends in the middle of this row. Complete it or delete it."
            raise row_error(path, cut.number, message) from None
        on_cut_off(cut.number)


@dataclasses.dataclass
class _CutOff(Exception):
    number: int


class _Header(NamedTuple):
    number: int
    names: list[str]
    wanted: list[tuple[str, int]]

    @classmethod
    def find(cls, rows: Iterable[list[str]], columns: Sequence[str]) -> "_Header":
        """The first of the top rows that names most of `columns`."""
        best = cls(0, [], [])
        for number, cells in enumerate(itertools.islice(rows, _HEADER_WITHIN), 1):
            names = [_column_name(cell) for cell in cells]
            wanted = [(name, i) for i, name in enumerate(names) if name in columns]
            header = cls(number, names, wanted)
            if header.rank > best.rank:
                best = header
        return best

    @property
    def rank(self) -> tuple[int, bool]:
        return len(dict(self.wanted)), any(self.names)

    def check(self, path: Path, required: Sequence[str]) -> None:
        if not self.names:
            raise DeperError(f"{path} is empty. It needs the columns {', '.join(required)}.")
        if missing := [name for name in required if name not in self.names]:
            message = (
                f"the header has no column {' or '.join(map(repr, missing))}. "
                f"It reads {', '.join(self.names)[:200]!r} and needs {', '.join(required)}."
            )
            raise row_error(path, self.number, message)
        for name, _ in self.wanted:
            if self.names.count(name) > 1:
                raise row_error(path, self.number, f"two columns are named {name!r}. Rename one.")

    def pick(self, cells: list[str]) -> dict[str, str] | None:
        """The wanted cells; None for the header again, as where two files were joined."""
        cells += [""] * (len(self.names) - len(cells))
        for name, i in self.wanted:
            if _column_name(cells[i]) != name:
                return {name: cells[i].strip() for name, i in self.wanted}
        return None


def _column_name(cell: str) -> str:
    return cell.strip().strip("\ufeff\u200b").lower()


def _text_rows(
    path: Path, data: bytes, required: Sequence[str], optional: Sequence[str]
) -> Iterator[Row]:
    encoding = _encoding(path, data)

    def open_text() -> io.TextIOWrapper:
        return io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace", newline="")

    columns = [*required, *optional]
    headers = {d: _Header.find(_lenient_records(open_text(), d), columns) for d in _DELIMITERS}
    delimiter, header = max(headers.items(), key=lambda item: item[1].rank)
    header.check(path, required)
    width = len(header.names)

    text = open_text()
    list(itertools.islice(_lenient_records(text, delimiter), header.number))
    first_wide = first_fitting = 0
    for number, cells, unterminated in _records(path, text, delimiter, header.number + 1):
        if not "".join(cells).strip():
            continue
        if unterminated and (len(cells) < width or cells[-1].endswith("\ufffd")):
            raise _CutOff(number)
        if len(cells) > width:
            first_wide = first_wide or number
        else:
            first_fitting = first_fitting or number
        # Extra cells are harmless only where they are empty and every row has them.
        if first_wide and (first_fitting or "".join(cells[width:]).strip()):
            message = (
                f"there are more cells than the header's {width}. "
                f"Put double quotes around any cell that contains {delimiter!r}."
            )
            raise row_error(path, number if len(cells) > width else first_wide, message)
        if picked := header.pick(cells):
            yield Row(path, number, picked, unterminated)


def _encoding(path: Path, data: bytes) -> str:
    if b"\0" not in data[:1024]:
        try:
            codecs.getincrementaldecoder("utf-8")().decode(data)  # Allows a cut last character.
            return "utf-8-sig"
        except UnicodeDecodeError as error:
            if _partly_utf8(data):
                line = data.count(b"\n", 0, error.start) + 1
                raise DeperError(
                    f"{path}, line {line}: a character is not UTF-8, unlike others in the file. "
                    "Retype it, and save the file as CSV UTF-8."
                ) from None
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise DeperError(
            f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8 or .xlsx."
        )
    if match.encoding == "cp1252":  # Nothing in the bytes tells it from other code pages.
        log.warning(
            "Reading %s as Windows-1252, with the characters %s. "
            "If those are wrong, save it as CSV UTF-8.",
            path,
            " ".join(sorted(c for c in set(str(match)) if not c.isascii())[:12]),
        )
    return match.encoding


def _partly_utf8(data: bytes) -> bool:
    """Whether reading it as Windows-1252 would garble text, as in "cafÃ©"."""
    foreign = re.findall(r"[^\0-\x7f]", data.decode(errors="replace"))
    return foreign.count("\ufffd") < len(foreign) / 2 or any("À" <= c <= "ÿ" for c in foreign)


def _lenient_records(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    try:
        yield from csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    except csv.Error:  # With the wrong delimiter, anything can happen.
        return


def _records(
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
            if len(lines) > 1 and _swallowed_rows(cells, delimiter):
                raise row_error(path, number, bad_quote)
            yield number, cells, lines[-1][-1] not in "\r\n"
            lines.clear()
            number += 1
    except csv.Error as error:
        if "end of data" in str(error) and len(lines) == 1 and lines[0][-1] not in "\r\n":
            raise _CutOff(number) from None
        if "field limit" in str(error):
            bad_quote = f"a cell has over {csv.field_size_limit():,} characters, or {bad_quote}"
        raise row_error(path, number, bad_quote) from None


def _swallowed_rows(cells: list[str], delimiter: str) -> bool:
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


def _workbook_rows(
    path: Path, data: bytes, required: Sequence[str], optional: Sequence[str]
) -> Iterator[Row]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        columns = [*required, *optional]
        headers = {sheet: _Header.find(_sheet_cells(sheet), columns) for sheet in book.worksheets}
        tables = [sheet for sheet in headers if set(required) <= set(headers[sheet].names)]
        if len(tables) > 1:
            raise DeperError(
                f"{path}: the sheets {tables[0].title!r} and {tables[1].title!r} both hold "
                "such a table. Keep all rows on one sheet."
            )
        sheet = tables[0] if tables else max(headers, key=lambda sheet: headers[sheet].rank)
        header = headers[sheet]
        header.check(path, required)
        for number, cells in enumerate(_sheet_cells(sheet), 1):
            if number > header.number and "".join(cells).strip() and (picked := header.pick(cells)):
                yield Row(path, number, picked)
    except DeperError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
        raise DeperError(
            f"{path} is not a readable workbook ({error}). Save it as .xlsx or CSV UTF-8."
        ) from error


def _sheet_cells(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs record a size that would hide rows.
    for cells in sheet.iter_rows(min_row=1):
        yield [_cell_text(cell) for cell in cells]


def _cell_text(cell: Any) -> str:
    if cell.value is None or cell.data_type == "e":
        return ""
    if cell.data_type != "n":
        return str(cell.value).replace("_x000D_", "\r")
    text = str(cell.value).removesuffix(".0")
    shown_with_zeros = set(cell.number_format) == {"0"} and text.isdigit()  # 7 shown as 007
    return text.zfill(len(cell.number_format)) if shown_with_zeros else text
