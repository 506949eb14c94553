"""Tells the user what became of the exports' rows."""

import collections
from collections.abc import Iterator, Sequence

from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError, first_few
from deper_jax.prepare.eye_trackers.export import OFF_IMAGE, Export
from deper_jax.prepare.eye_trackers.gaze import OTHER_EYE, Gaze

_MOST_OFF = 0.25  # A larger share off the pictures suggests a wrong placement.


class Account:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self._trials = trials
        self._counts: dict[str, collections.Counter[str]] = {}
        self._notes: dict[str, list[str]] = collections.defaultdict(list)
        self._faults: collections.Counter[str] = collections.Counter()
        self._examples: dict[str, str] = {}
        self._files = 0

    def add(self, export: Export, notes: list[str]) -> None:
        faults = collections.Counter(f.problem.partition(": ")[0] for f in export.fixations)
        kept, off = faults.pop("", 0), faults[OFF_IMAGE]
        counts = self._counts.setdefault(export.kind, collections.Counter())
        counts.update(files=1, read=len(export.fixations), kept=kept, other=export.other_rows)
        counts.update(f.eye for f in export.fixations if f.eye in ("left", "right"))
        self._faults += faults
        self._files += 1
        for f in export.fixations:
            if (kind := f.problem.partition(": ")[0]) not in self._examples:
                self._examples[kind] = f"{export.path}, row {f.row}: {f.problem}"
        if not kept:
            notes.append("Warning: no fixation was kept.")
        elif off > max(2, _MOST_OFF * (off + kept)):
            notes.append(
                f"Warning: over {_MOST_OFF:.0%} of the fixations are off the pictures. "
                "Check --screen and --placement."
            )
        for note in (*export.notes, *notes):
            self._notes[note].append(str(export.path))

    def notes(self, gaze: Gaze) -> Iterator[str]:
        for kind, n in self._counts.items():
            both = f" ({n['left']:,} left eye, {n['right']:,} right)" * bool(n["left"] * n["right"])
            other = f" Other rows, such as samples, saccades and messages: {n['other']:,}."
            yield (
                f"Read {n['read']:,} fixations{both} from {n['files']:,} "
                f"file{'s' * (n['files'] > 1)} as {kind}, and kept {n['kept']:,}."
                f"{other * bool(n['other'])}"
            )
        for eye in sorted(set(gaze.eyes.values())):
            yield f"Kept the {eye} eye of {_some([s for s in gaze.eyes if gaze.eyes[s] == eye])}."
        if bare := [t for t in self._trials if (t.subject, t.name) not in gaze.by_trial]:
            yield f"Trials without fixations: {_some([f'{t.subject} on {t.name}' for t in bare])}."
            tracked = {subject for subject, _ in gaze.by_trial}
            if absent := [t.subject for t in bare if t.subject not in tracked]:
                yield f"Warning: there are no fixations at all of {_some(absent)}."
        for note, files in self._notes.items():
            yield note if len(files) == self._files else f"{note} This concerns {_some(files)}."

    def nothing_kept(self) -> DeperError:
        if not self._faults:
            return DeperError(
                "No row of the exports is marked as a fixation. Export them again with a fixation "
                "filter, and for an ASC file with events."
            )
        common = self._faults.most_common(3)
        lines = "".join(f"\n  {self._examples[kind]} ({count:,} in all)" for kind, count in common)
        trials = self._trials
        if next((kind for kind, _ in common if kind != OTHER_EYE), "") == OFF_IMAGE:
            advice = "Check --screen and --placement."
        else:
            advice = (
                f"The described subjects are {_some([t.subject for t in trials])}; the images are "
                f"{_some([t.name for t in trials])}. Use those names in the exports or their file "
                "names, or give --subject-column, --image-column, --subject or --image."
            )
        return DeperError(f"No fixation could be kept, so nothing was written.{lines}\n{advice}")


def _some(names: Sequence[str]) -> str:
    return first_few(list(dict.fromkeys(names)), 4)
