"""A file that holds a table, read a piece at a time: text, maybe gzipped, or a workbook."""

import contextlib
import csv
import functools
import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, cast

from deper_jax.data.encoding import DAMAGE, MARK_DAMAGE, damaged_text, find_encoding
from deper_jax.errors import DeperError

DELIMITERS = ",;\t|"
MAX_TABLE_BYTES = 8 * 10**9
MAX_LINE = 50_000_000

# Tables shrink some tenfold, so a large file that shrank this much is a decompression bomb.
_MAX_RATIO, _RATIO_FROM = 200, 10**8
# The first bytes of bzip2, xz, 7z, RAR, Zstandard, gzip inside gzip, and tar.
_ARCHIVE = re.compile(
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|\x1f\x8b|.{257}ustar[\0 ][0 ][0\0]",
    re.DOTALL,
)

Grid = Callable[[], Iterator[list[str]]]


class TableFile:
    """A table's file, whose kind is told by its content and not by its name.

    A file of over `max_bytes`, when unpacked, is refused.

    Attributes:
        start: The first bytes of the content.
        is_workbook: Whether to read it with `sheets` and not with `lines`.
    """

    def __init__(self, path: Path, max_bytes: int = MAX_TABLE_BYTES) -> None:
        self.path, self._max_bytes = path, max_bytes
        self._piped: bytes | None = None
        self._is_gzip = False
        with self._open() as file:
            if not file.seekable():
                self._piped = file.read()
        with self._open() as file:
            self._is_gzip = file.read(2) == b"\x1f\x8b"
            self._stored_bytes = file.seek(0, io.SEEK_END)
        self._check_size(self._stored_bytes)
        if self._is_gzip:
            self._check_gzip()
        with self._open() as file:
            self.start = file.read(2**16)
        if _ARCHIVE.match(self.start):
            raise DeperError(f"{path} is a compressed file or an archive. Unpack it first.")
        if self.start.startswith(b"\xd0\xcf\x11\xe0"):
            raise DeperError(
                f"{path} is an old or password-protected Excel file. Save it as .xlsx or CSV UTF-8."
            )
        self.is_workbook = self.start.startswith(b"PK\x03\x04")

    def lines(self, encoding: str | None = None) -> Iterator[str]:
        """Yields the lines, with their line breaks.

        A damaged character is refused, unless an `encoding` is given or the file ends in the
        middle of that character. It is then read as U+FFFD.
        """
        errors = "replace" if encoding else MARK_DAMAGE
        encoding = encoding or self.encoding
        with self._open() as file, io.TextIOWrapper(file, encoding, errors, newline="") as text:
            for number, line in enumerate(iter(functools.partial(text.readline, MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise DeperError(
                        f"{self.path} has a line of over {MAX_LINE:,} characters, "
                        "so it is no table. Save it as CSV UTF-8 or .xlsx."
                    )
                if DAMAGE not in line:
                    yield line
                elif line.index(DAMAGE) == len(line) - 1:
                    yield line[:-1] + "\ufffd"
                else:
                    raise damaged_text(self.path, number, encoding)

    @contextlib.contextmanager
    def sheets(self) -> Iterator[dict[str, Grid]]:
        """Opens a workbook, and gives its sheets by title."""
        import openpyxl

        try:
            with self._open() as file:
                archive = zipfile.ZipFile(file)
                if "[Content_Types].xml" not in archive.namelist():
                    raise DeperError(
                        f"{self.path} is a compressed file, but no Excel workbook. Unpack it if "
                        "it is a zip archive, or else save it as .xlsx or CSV UTF-8."
                    )
                self._check_size(sum(part.file_size for part in archive.infolist()))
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
        """Gives each way to see the file as rows of cells: one for each sheet or delimiter."""
        if self.is_workbook:
            with self.sheets() as sheets:
                yield list(sheets.values())
        else:
            yield [functools.partial(self._line_cells, delimiter) for delimiter in DELIMITERS]

    @functools.cached_property
    def encoding(self) -> str:
        """Python's name for the encoding of a text file."""
        with self._open() as file:
            return find_encoding(file, self.path)

    @contextlib.contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        try:
            with self.path.open("rb") if self._piped is None else io.BytesIO(self._piped) as file:
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self._is_gzip else file
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DeperError(
                f"{self.path} is compressed, and is damaged or cut off ({error}). Copy it again."
            ) from error
        except OSError as error:
            raise DeperError(f"Cannot read {self.path}: {error.strerror or error}.") from error

    def _check_gzip(self) -> None:
        """Unpacks the file once without keeping it, since its stated size cannot be trusted."""
        with self._open() as file:
            while file.read(2**20):
                self._check_size(file.tell())

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise DeperError(
                f"{self.path} is over the limit of {self._max_bytes / 1e9:g} GB. "
                "Leave out the columns that are not needed."
            )
        if size > max(_RATIO_FROM, _MAX_RATIO * self._stored_bytes):
            raise DeperError(
                f"{self.path} unpacks to over {_MAX_RATIO} times its size, which is over the "
                "limit for a compressed table. Save it as plain CSV."
            )

    def _line_cells(self, delimiter: str) -> Iterator[list[str]]:
        for line in self.lines():
            try:
                yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            except csv.Error:
                yield [line]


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
