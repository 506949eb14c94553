"""Tells apart the times that one person was shown one picture, where the export does not."""

import collections
import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence

from deper_jax.data.study.attention_table import MAX_SECONDS
from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.export import Export, Fixation

_MOST_STEPS_BACK = 1 / 3  # A table in which time goes back more often is not in viewing order.


def separate_showings(export: Export) -> None:
    """Gives the fixations of each showing of a picture a `showing` of their own.

    A new showing begins where the clock restarts, where another picture came between, or, in a
    table without trials, after a long pause. Showings that cannot be told apart are refused.
    """
    timed = [f for f in export.fixations if not math.isnan(f.start) and f.duration > 0]
    pairs = [pair for rows in _by_picture(timed) for pair in itertools.pairwise(rows)]
    in_order = sum(b.start < a.start for a, b in pairs) <= _MOST_STEPS_BACK * len(pairs)
    for rows in grouped(timed, lambda f: (f.subject, f.showing, f.eye)):
        has_trials = rows[0].showing not in (None, "")
        by_time = sorted(rows, key=lambda f: f.start)
        one_clock = not _overlaps(by_time) and (rows == by_time or _far_apart(rows))
        if one_clock:
            _number_runs(by_time, lambda a, b: a.image != b.image and not export.free_viewing)
        elif in_order:
            _split_at_restarts(rows)
        if not has_trials and not export.free_viewing:
            for showing in _by_picture(by_time):
                _number_runs(showing, lambda a, b: b.start - a.start - a.duration > MAX_SECONDS)
    for rows in _by_picture(f for f in timed if not f.problem and f.image):
        overlaps = _overlaps(sorted(rows, key=lambda f: f.start))
        if len(overlaps) >= max(2, len(rows) / 4):
            first = overlaps[0]
            raise DeperError(
                f"{export.path}, row {first.row}: fixations of {first.subject} on {first.image} "
                "overlap in time, as if two showings or two eyes were mixed. Name the column that "
                "tells them apart, with --columns trial=NAME or eye=NAME."
            )


def separate_untimed_showings(export: Export) -> None:
    """Separates the showings in a table without times, where only the rows' order can tell."""
    for rows in grouped(export.fixations, lambda f: (f.subject, f.showing, f.eye)):
        changes = sum(a.image != b.image for a, b in itertools.pairwise(rows))
        if 2 * changes < len(rows):  # Otherwise the table is sorted by something else.
            _number_runs(rows, lambda a, b: a.image != b.image)


def grouped(
    fixations: Iterable[Fixation], key: Callable[[Fixation], Hashable]
) -> list[list[Fixation]]:
    """Groups the fixations by `key`, and keeps their order."""
    groups = collections.defaultdict(list)
    for fixation in fixations:
        groups[key(fixation)].append(fixation)
    return list(groups.values())


def _by_picture(fixations: Iterable[Fixation]) -> list[list[Fixation]]:
    return grouped(fixations, lambda f: (f.subject, f.image, f.showing, f.eye))


def _number_runs(rows: Sequence[Fixation], is_break: Callable[[Fixation, Fixation], bool]) -> None:
    """Makes a showing of each run between breaks. A picture's first run keeps its `showing`."""
    breaks = [True, *itertools.starmap(is_break, itertools.pairwise(rows))]
    runs: collections.Counter[str] = collections.Counter()
    for fixation, is_first in zip(rows, breaks, strict=True):
        runs[fixation.image] += is_first or not runs[fixation.image]
        if runs[fixation.image] > 1:
            fixation.showing = fixation.showing, runs[fixation.image]


def _split_at_restarts(rows: Sequence[Fixation]) -> None:
    """Splits a picture's rows where time goes back, unless they are merely out of order."""
    place = {id(fixation): index for index, fixation in enumerate(rows)}
    for own in _by_picture(rows):
        mixed = bool(_overlaps(sorted(own, key=lambda f: f.start)))

        def restarts(a: Fixation, b: Fixation, mixed: bool = mixed) -> bool:
            return b.start < a.start and (mixed or place[id(b)] > place[id(a)] + 1)

        _number_runs(own, restarts)


def _overlaps(by_time: Sequence[Fixation]) -> list[Fixation]:
    """Finds the fixations that begin in the first half of another, and are not copies of it."""
    return [
        b
        for a, b in itertools.pairwise(by_time)
        if b.start < a.start + a.duration / 2 and _values(a) != _values(b)
    ]


def _values(fixation: Fixation) -> tuple[object, ...]:
    return fixation.image, fixation.x, fixation.y, fixation.start, fixation.duration


def _far_apart(rows: Sequence[Fixation]) -> bool:
    """Whether most pictures begin too late for a clock that restarts with each."""
    firsts = [min(f.start for f in own) for own in _by_picture(rows)]
    return 2 * sum(first > MAX_SECONDS for first in firsts) > len(firsts)
