"""Puts an export's times in seconds from the start of each trial."""

import itertools
import math
import statistics
from collections.abc import Collection, Iterable

from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.export import NO_PICTURE, SECONDS, Export, Fixation
from deper_jax.prepare.eye_trackers.showings import grouped, separate_untimed_showings

_TYPICAL = 0.3  # Seconds in a fixation. Units differ a thousandfold, so this tells them apart.
_FIRST_LOOK = 5  # Seconds within which most trials have a fixation.


def to_seconds(
    export: Export, start_unit: str | None, duration_unit: str | None, roles: Collection[str]
) -> None:
    """Converts an export's times to seconds.

    A unit that is None is found from the sizes, and one that the sizes contradict is refused.
    `roles` says which of `start`, `end` and `duration` the table has.
    """
    durations = [f.duration for f in export.fixations if f.duration > 0]
    if not durations:
        return
    typical = statistics.median(durations)
    if duration_unit is None:
        duration_unit = _nearest_unit(_TYPICAL / typical)
        export.notes.append(f"Durations were read as {duration_unit}, by their size.")
    if not 0.002 < typical * SECONDS[duration_unit] < 30:
        raise DeperError(
            f"{export.path}: durations should be in {duration_unit}, but at about {typical:g} they "
            f"look like {_nearest_unit(_TYPICAL / typical)}. Use the untouched export, "
            "or end the column's name with its unit."
        )
    if "duration" not in roles:
        start_unit = duration_unit
    for fixation in export.fixations:
        fixation.duration *= SECONDS[duration_unit]

    if "start" not in roles and "end" not in roles:
        export.notes.append("There are no start times, so fixations were laid end to end.")
        separate_untimed_showings(export)
        for fixations in _trials(export.fixations):
            clock = 0.0
            for fixation in fixations:
                fixation.start, fixation.onset = clock, 0
                clock += fixation.duration if fixation.duration > 0 else 0
        return
    scale = SECONDS[_start_unit(export, start_unit, duration_unit)]
    for fixation in export.fixations:
        fixation.start = fixation.start * scale - (0 if "start" in roles else fixation.duration)
        fixation.onset *= scale


def start_at_onsets(export: Export) -> None:
    """Makes each start count from its picture's onset.

    Where the export marks no onset, its clock is kept if it restarts with each trial. Otherwise the
    trial's first fixation starts at 0.
    """
    timed = [f for f in export.fixations if not math.isnan(f.start) and f.problem != NO_PICTURE]
    trials = [(min(f.start for f in trial), trial) for trial in _trials(timed)]
    restarts = 2 * sum(abs(first) < _FIRST_LOOK for first, _ in trials) > len(trials)
    for first, fixations in trials:
        zero = 0 if restarts else first
        for fixation in fixations:
            fixation.start -= zero if math.isnan(fixation.onset) else fixation.onset


def _start_unit(export: Export, stated: str | None, duration_unit: str) -> str:
    """Finds the unit of start times from the steps between them.

    That works because one fixation follows soon after another.
    """
    ratios = [
        earlier.duration / (later.start - earlier.start)
        for trial in _trials(f for f in export.fixations if not f.problem)
        for earlier, later in itertools.pairwise(trial)
        if later.start > earlier.start and earlier.duration > 0
    ]
    if not ratios:
        if not stated:
            export.notes.append(f"Start times were read as {duration_unit}; see --time-unit.")
        return stated or duration_unit
    seconds = statistics.median(ratios)
    if stated and len(ratios) > 2 and not 0.005 < seconds / SECONDS[stated] < 50:
        raise DeperError(
            f"{export.path}: start times should be in {stated}, but beside the durations they look "
            f"like {_nearest_unit(seconds)}. If so, say --time-unit {_nearest_unit(seconds)}."
        )
    return stated or _nearest_unit(3 * seconds)  # Gaps are more common than overlaps.


def _nearest_unit(seconds: float) -> str:
    return min(SECONDS, key=lambda unit: abs(math.log(SECONDS[unit] / seconds)))


def _trials(fixations: Iterable[Fixation]) -> Iterable[list[Fixation]]:
    return grouped(fixations, lambda f: (f.subject, f.image, f.showing, f.eye))
