"""Rows of a study that cannot be used, and how they are reported."""

import collections
import dataclasses
import logging
from collections.abc import Iterable, Sequence

log = logging.getLogger(__name__)

CUT_OFF = "last line is cut off"

_MOST_FILES = 3


@dataclasses.dataclass(frozen=True, slots=True)
class Exclusion:
    """A row that is left out.

    Attributes:
        file: The name of the row's file.
        row: Its number, as a spreadsheet shows it.
        reason: The kind of fault, which may be followed by a colon and details.
    """

    file: str
    row: int
    reason: str

    @property
    def kind(self) -> str:
        """The reason without its details."""
        return self.reason.partition(": ")[0]


def group_exclusions(excluded: Iterable[Exclusion]) -> dict[tuple[str, str], list[Exclusion]]:
    """Groups the exclusions by file and kind of fault."""
    groups = collections.defaultdict(list)
    for exclusion in excluded:
        groups[exclusion.file, exclusion.kind].append(exclusion)
    return dict(groups)


def pool_exclusions(excluded: Iterable[Exclusion]) -> dict[tuple[str, str], list[Exclusion]]:
    """As `group_exclusions`, but a fault that many files have is one group, under "N files"."""
    groups = group_exclusions(excluded)
    files = collections.Counter(kind for _, kind in groups)
    pooled: dict[tuple[str, str], list[Exclusion]] = collections.defaultdict(list)
    for (file, kind), group in groups.items():
        pooled[file if files[kind] <= _MOST_FILES else f"{files[kind]:,} files", kind] += group
    return dict(pooled)


def log_exclusions(excluded: Sequence[Exclusion], listed_by: str = "`deper check`") -> None:
    """Logs a line for each kind of fault, and nothing where there is none."""
    if not excluded:
        return
    log.warning("Some rows are left out; %s lists them:", listed_by)
    for (file, kind), (first, *rest) in group_exclusions(excluded).items():
        others = f" and {len(rest):,} more" if rest else ""
        log.warning("  %s, row %d%s: %s", file, first.row, others, kind if rest else first.reason)
