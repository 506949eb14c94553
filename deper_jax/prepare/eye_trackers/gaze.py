"""Gives each described trial its fixations, and every other fixation a reason."""

import collections
import math
from collections.abc import Hashable, Sequence

import numpy as np

from deper_jax.data.study.attention_table import MAX_PER_TRIAL, MAX_SECONDS, TOO_MANY
from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.export import OFF_IMAGE, Export, Fixation
from deper_jax.prepare.eye_trackers.names import Names
from deper_jax.prepare.eye_trackers.placement import Placer

OTHER_EYE = "the other eye"


class Gaze:
    """Takes exports one by one, and sets the `problem` of each fixation that it leaves out.

    Attributes:
        by_trial: Rows of (x, y, start, duration) by subject and image.
        eyes: The eye that was kept, for each subject with two.
    """

    def __init__(self, trials: Sequence[Trial], names: Names, eye: str | None) -> None:
        self.by_trial: dict[tuple[str, str], np.ndarray] = {}
        self.eyes: dict[str, str] = {}
        self._trials = {(trial.subject, trial.name): trial for trial in trials}
        self._names, self._eye = names, eye
        self._first: dict[tuple[str, str], str] = {}

    def add(self, export: Export, placer: Placer) -> None:
        _check_scale(export)
        showings: dict[tuple[str, str, Hashable], list[Fixation]] = collections.defaultdict(list)
        for f in export.fixations:
            key = self._names.subject(f.subject), self._names.image(f.image)
            f.problem = f.problem or self._unknown(f, key) or _fault(f)
            if not f.problem:
                showings[*key, f.showing].append(f)
        counts = collections.Counter((key[0], f.eye) for key in showings for f in showings[key])
        for (subject, image, _), fixations in showings.items():
            fixations = self._one_eye(subject, fixations, counts)
            if first := self._first.get((subject, image)):
                for fixation in fixations:
                    fixation.problem = f"repeated showing: {subject} first saw {image} at {first}"
            elif fixations:
                self._first[subject, image] = f"{export.path}, row {fixations[0].row}"
                self._place(self._trials[subject, image], fixations, placer)

    def _unknown(self, fixation: Fixation, key: tuple[str, str]) -> str:
        if key in self._trials:
            return ""
        if not key[0]:
            return f"subject has no description: {fixation.subject or '(blank)'}"
        if not fixation.image:
            return "no picture was being shown"
        if not key[1]:
            return f"stimulus matches no single image: {fixation.image}"
        return f"trial has no usable description: {key[0]} and {key[1]}"

    def _one_eye(
        self, subject: str, fixations: list[Fixation], counts: collections.Counter[tuple[str, str]]
    ) -> list[Fixation]:
        """The eye asked for; else, of those in this trial, the subject's with more fixations."""
        eyes = sorted({fixation.eye for fixation in fixations})
        if self._eye and {"left", "right"} & set(eyes):
            eye = self._eye
        elif (eye := self.eyes.get(subject, "none")) not in eyes:
            eye = max(eyes, key=lambda eye: counts[subject, eye])
        if len(eyes) > 1:
            self.eyes.setdefault(subject, eye)
        for fixation in fixations:
            fixation.problem = "" if fixation.eye == eye else OTHER_EYE
        return [fixation for fixation in fixations if not fixation.problem]

    def _place(self, trial: Trial, fixations: list[Fixation], placer: Placer) -> None:
        rows: dict[tuple[float, ...], None] = {}
        for fixation in sorted(fixations, key=lambda fixation: fixation.start):
            x, y = placer.place(fixation, trial.image)
            row = x, y, fixation.start, fixation.duration
            if not (0 <= x <= 1 and 0 <= y <= 1):
                fixation.problem = OFF_IMAGE
            elif row in rows:
                fixation.problem = "repeated fixation"
            elif len(rows) == MAX_PER_TRIAL:
                fixation.problem = TOO_MANY
            else:
                rows[row] = None
        if rows:
            self.by_trial[trial.subject, trial.name] = np.array(list(rows))


def _fault(fixation: Fixation) -> str:
    if math.isnan(fixation.x + fixation.y + fixation.start + fixation.duration):
        return "missing x, y, start or duration"
    if fixation.duration < 0:
        return "negative duration"
    return f"duration over {MAX_SECONDS} seconds" if fixation.duration > MAX_SECONDS else ""


def _check_scale(export: Export) -> None:
    sizes = [max(abs(f.x), abs(f.y)) for f in export.fixations if not f.problem]
    sizes = [size for size in sizes if size > 0]
    if len(sizes) > 2 and export.pixels != (np.median(sizes) > 2):
        expected, found = ("pixels", "fractions") if export.pixels else ("fractions", "pixels")
        raise DeperError(
            f"{export.path}: positions from {export.kind} should be {expected}, but these look "
            f"like {found}. Use the untouched export, or name them with --columns x=NAME y=NAME."
        )
    if export.pixels and len(sizes) > 2 and np.quantile(sizes, 0.9) <= 100:
        export.notes.append(
            "Warning: positions were read as pixels, but few are over 100. "
            "If they are percentages or degrees, convert them to pixels or fractions."
        )
