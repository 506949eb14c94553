"""The split that a run used, kept so that no later draw can move a test trial into training."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from deper_jax.data.files import digest
from deper_jax.data.study.trial import Trial


class SplitRow(NamedTuple):
    """One trial or photo of a run's data. It holds hashes, and none of the person's words.

    Attributes:
        mark: Tells it from another of the same subject and image name.
        contents: Any of these recognises a training row under other names.
    """

    subject: str
    image: str
    split: str
    mark: str
    contents: Sequence[str]


@dataclasses.dataclass(frozen=True)
class SavedSplit:
    """`rows` are in the order in which the run first read them."""

    rows: Sequence[SplitRow]

    @classmethod
    def of(cls, trials: Iterable[Trial], contents: dict[Trial, list[str]]) -> Self:
        return cls(
            [
                SplitRow(t.subject, t.name, str(t.split), _mark(t), contents.get(t, []))
                for t in trials
            ]
        )

    @classmethod
    def from_json(cls, subjects: Mapping[str, Mapping[str, str]]) -> Self:
        """An entry is "SPLIT MARK PLACE CONTENTS...", and may end after the mark."""
        entries = [(s, image, e.split()) for s in subjects for image, e in subjects[s].items()]
        entries.sort(key=lambda entry: list(map(int, entry[2][2:3])))
        return cls([SplitRow(s, image, e[0], e[1], e[3:]) for s, image, e in entries])

    def as_json(self) -> dict[str, dict[str, str]]:
        subjects: dict[str, dict[str, str]] = collections.defaultdict(dict)
        for place, row in enumerate(self.rows):
            entry = row.split, row.mark, str(place), *row.contents
            subjects[row.subject][row.image] = " ".join(entry)
        return subjects

    def of_trial(self, trial: Trial) -> str | None:
        """The trial's split in the run, or None for a trial that the run does not know."""
        return None if (place := self._place(trial)) is None else self.rows[place].split

    def in_order(self, trials: Iterable[Trial]) -> list[Trial]:
        """In the run's order, however a table was sorted since. Any others follow as they are."""
        last = len(self.rows)
        return sorted(trials, key=lambda t: last if (place := self._place(t)) is None else place)

    @functools.cached_property
    def trained_on(self) -> frozenset[str]:
        """The `contents` of all training rows."""
        return frozenset(each for row in self.rows if row.split == "train" for each in row.contents)

    def with_trained_words(self, trials: Sequence[Trial]) -> set[Trial]:
        """Those whose description is that of a training row. It tries each against every row."""
        rows = [row for row in self.rows if row.split == "train"]
        return {
            trial
            for trial in trials
            if any(digest(r.subject, r.image, trial.description)[:8] == r.mark for r in rows)
        }

    def _place(self, trial: Trial) -> int | None:
        return self._places.get((trial.subject, trial.name, _mark(trial)))

    @functools.cached_property
    def _places(self) -> dict[tuple[str, str, str], int]:
        return {(row.subject, row.image, row.mark): place for place, row in enumerate(self.rows)}


def _mark(trial: Trial) -> str:
    return digest(trial.subject, trial.name, trial.description)[:8]
