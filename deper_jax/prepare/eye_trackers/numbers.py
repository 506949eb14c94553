"""Numbers in an export's cells, and the harm that a spreadsheet can have done to them."""

import collections
import math
import re

from deper_jax.data.tables.rows import TableRow

_MISSING = (".", "-")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_SHORTENED = re.compile(r"\d([.,]\d{1,8})?E\+\d\d", re.IGNORECASE)


class NumberReader:
    """Reads cells as `TableRow.as_float` does, with the vendors' marks for a missing value."""

    def __init__(self) -> None:
        self._grouped: dict[str, TableRow] = {}
        self._forms: dict[str, set[str]] = collections.defaultdict(set)

    def __call__(self, row: TableRow, column: str | None) -> float:
        if column is None or (text := row[column]) in _MISSING:
            return math.nan
        value = row.as_float(column)
        if abs(value) >= 1e11 and _SHORTENED.fullmatch(text):
            raise row.error(
                f"{column} is {text}: a spreadsheet has cut its digits. Use the untouched export."
            )
        if _GROUPED.fullmatch(text):
            self._grouped.setdefault(column, row)
        elif abs(value) >= 1000 or abs(value) % 1 > 0:
            self._forms[column].add("ungrouped")
        elif abs(value) >= 100 and text.isdigit():
            self._forms[column].add("hundreds")
        return value

    def refuse_thousands(self) -> None:
        """Refuses a column such as 950, 1.204, in which no other number has decimals."""
        for column, row in self._grouped.items():
            if self._forms[column] == {"hundreds"} and abs(row.as_float(column)) < 100:
                raise row.error(
                    f"{column} is {row[column]}, among whole numbers, so it seems to have a "
                    "thousands separator. Save the table without those."
                )
