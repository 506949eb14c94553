"""A file that holds a table, read a piece at a time: text in a common encoding, or a workbook."""

import codecs
import contextlib
import csv
import functools
import io
import logging
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

DELIMITERS = ",;\t|"
MAX_TABLE_BYTES = 8 * 10**9
MAX_LINE = 50_000_000

_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_PIECE = 2**24

Grid = Callable[[], Iterator[list[str]]]


class TableFile:
    """Refuses a file of over `max_bytes`, which for a workbook is its size when unpacked."""

    def __init__(self, path: Path, max_bytes: int = MAX_TABLE_BYTES) -> None:
        self.path, self._max_bytes = path, max_bytes
        self._piped: bytes | None = None
        with self._open() as file:
            if not file.seekable():
                self._piped = file.read()
        with self._open() as file:
            self.start = file.read(2**16)
            self._check_size(file.seek(0, io.SEEK_END))
        if self.start.startswith(b"\xd0\xcf\x11\xe0"):
            raise DeperError(
                f"{path} is an old or password-protected Excel file. Save it as .xlsx or CSV UTF-8."
            )
        self.is_workbook = self.start.startswith(b"PK\x03\x04")

    def lines(self, encoding: str | None = None) -> Iterator[str]:
        """The lines, with their line breaks."""
        encoding = encoding or self.encoding
        with io.TextIOWrapper(self._open(), encoding, errors="replace", newline="") as text:
            while line := text.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise DeperError(
                        f"{self.path} has a line of over {MAX_LINE:,} characters, "
                        "so it is no table. Save it as CSV UTF-8 or .xlsx."
                    )
                yield line

    @contextlib.contextmanager
    def sheets(self) -> Iterator[dict[str, Grid]]:
        """A workbook's sheets by title."""
        import openpyxl

        try:
            with self._open() as file:
                self._check_size(sum(part.file_size for part in zipfile.ZipFile(file).infolist()))
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
                yield {s.title: functools.partial(_sheet_cells, s) for s in book.worksheets}
        except DeperError:
            raise
        except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
            raise DeperError(
                f"{self.path} is not a readable workbook ({error}). Save it as .xlsx or CSV UTF-8."
            ) from error

    @contextlib.contextmanager
    def grids(self) -> Iterator[list[Grid]]:
        """Each way to see the file as rows of cells: by sheet, or line by line and by delimiter."""
        if self.is_workbook:
            with self.sheets() as sheets:
                yield list(sheets.values())
        else:
            yield [functools.partial(self._line_cells, delimiter) for delimiter in DELIMITERS]

    @functools.cached_property
    def encoding(self) -> str:
        with self._open() as file:
            if b"\0" in self.start[:1024]:
                evidence = file.read(_PIECE)
            elif (fault := _first_fault(file)) is None:
                return "utf-8-sig"
            elif _partly_utf8(evidence := _foreign_pieces(file)):
                raise DeperError(
                    f"{self.path}, line {fault}: a character is not UTF-8, unlike others in the "
                    "file. Retype it, and save the file as CSV UTF-8."
                )
        match = charset_normalizer.from_bytes(evidence, cp_isolation=_ENCODINGS).best()
        if match is None:
            raise DeperError(
                f"{self.path} is not text in UTF-8, UTF-16 or Windows-1252. "
                "Save it as CSV UTF-8 or .xlsx."
            )
        if match.encoding == "cp1252":  # Nothing in the bytes tells it from other code pages.
            log.warning(
                "Reading %s as Windows-1252, with the characters %s. "
                "If those are wrong, save it as CSV UTF-8.",
                self.path,
                " ".join(sorted(c for c in set(str(match)) if not c.isascii())[:12]),
            )
        return match.encoding

    def _open(self) -> IO[bytes]:
        try:
            return self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)
        except OSError as error:
            raise DeperError(f"Cannot read {self.path}: {error.strerror}.") from error

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise DeperError(
                f"{self.path} holds {size / 1e9:,.1f} GB, over the limit of "
                f"{self._max_bytes / 1e9:g} GB. Leave out the columns that are not needed."
            )

    def _line_cells(self, delimiter: str) -> Iterator[list[str]]:
        for line in self.lines():
            try:
                yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            except csv.Error:
                yield [line]


def _first_fault(file: IO[bytes]) -> int | None:
    """The first line that is not UTF-8. The last character may be cut."""
    decoder, line = codecs.getincrementaldecoder("utf-8")(), 1
    while piece := file.read(_PIECE):
        try:
            decoder.decode(piece)
        except UnicodeDecodeError as error:
            return line + error.object.count(b"\n", 0, error.start)
        line += piece.count(b"\n")
    return None


def _foreign_pieces(file: IO[bytes]) -> bytes:
    """The first two pieces that are not ASCII, and so all of a file of ordinary size."""
    file.seek(0)
    pieces: list[bytes] = []
    while len(pieces) < 2 and (piece := file.read(_PIECE)):
        if not piece.isascii():
            pieces.append(piece)
    return b"".join(pieces)


def _partly_utf8(data: bytes) -> bool:
    """Whether reading it as Windows-1252 would garble text, as in "cafÃ©"."""
    foreign = re.findall(r"[^\0-\x7f]", data.decode(errors="replace"))
    return foreign.count("\ufffd") < len(foreign) / 2 or any("À" <= c <= "ÿ" for c in foreign)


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
