"""Runs each participant's blind comparison: writes it in the background, then asks pair by pair."""

import dataclasses
import logging
import random
import threading
from collections.abc import Sequence
from typing import Any

from deper_jax.data.collection.folder import Collection
from deper_jax.data.collection.records import REASONS, Comparison, Pair, Reason, Side
from deper_jax.data.study.study import Study
from deper_jax.errors import DeperError
from deper_jax.serve.study.preferences import PreferenceTable, preference_table
from deper_jax.serve.study.systems import Describer

log = logging.getLogger(__name__)

_BATCH = 5


@dataclasses.dataclass
class _Preparation:
    """How far the writing of one comparison has come. `activity` names no system."""

    progress: float = 0
    activity: str = "Waiting for the models"
    is_cancelled: bool = False


class BlindComparisons:
    """The comparisons of a collection, between a baseline and a main system, in that order.

    Whoever uses the models, here or elsewhere, holds `model_lock`.
    """

    def __init__(
        self,
        collection: Collection,
        describers: tuple[Describer, Describer],
        model_lock: threading.Lock,
    ) -> None:
        self._collection, self._describers, self._model_lock = collection, describers, model_lock
        self._systems = describers[0].system, describers[1].system
        self._preparing: dict[str, _Preparation] = {}
        self._failures: dict[str, str] = {}
        self._workers: list[threading.Thread] = []

    def state(self, subject: str) -> dict[str, Any]:
        """Returns what a participant sees of their comparison, naming no system until its end."""
        with self._collection.lock:
            if work := self._preparing.get(subject):
                return {"stage": "preparing", "progress": work.progress, "message": work.activity}
            if (comparison := self._collection.comparison(subject)) is None:
                if obstacle := self._obstacle(subject):
                    stage = "blocked" if self._collection.plan.has_comparisons else "absent"
                    return {"stage": stage, "message": obstacle}
                return {"stage": "ready", "message": self._failures.get(subject)}
            if (number := comparison.next_pair) is not None:
                return {
                    "stage": "choosing",
                    "pair": number,
                    "pairs": len(comparison.pairs),
                    **_as_shown(comparison.pairs[number]),
                    "chosen": [_with_choice(pair) for pair in comparison.pairs[:number]],
                }
        own = preference_table([comparison], comparison.systems)
        return {"stage": "finished", "own": own, "table": self.table(subject)}

    def progress(self, subject: str) -> dict[str, Any]:
        """Returns how many choices someone has made, and whether they are waiting for texts."""
        comparison = self._collection.comparison(subject)
        chosen = sum(pair.winner is not None for pair in comparison.pairs) if comparison else 0
        return {"choices": chosen, "preparing": subject in self._preparing}

    def is_due(self, subject: str) -> bool:
        """Tells whether someone has yet to finish comparing, and so must see no named system."""
        comparison = self._collection.comparison(subject)
        finished = comparison is not None and comparison.next_pair is None
        return self._collection.plan.has_comparisons and not finished

    def table(self, subject: str | None = None) -> PreferenceTable:
        """Returns everyone's results, to the experimenter or to a participant who has finished."""
        systems = self._systems
        if subject is not None:
            if (own := self._collection.comparison(subject)) is None or own.next_pair is not None:
                raise DeperError("The results are shown after your last choice.")
            systems = own.systems
        return preference_table(self._collection.comparisons(), systems)

    def begin(self, subject: str) -> None:
        """Starts to write a comparison, unless it has begun, so nobody gets a second shuffle."""
        with self._collection.lock:
            if subject in self._preparing or self._collection.comparison(subject):
                return
            if obstacle := self._obstacle(subject):
                raise DeperError(obstacle)
            self._preparing[subject] = work = _Preparation()
            self._workers.append(threading.Thread(target=self._prepare, args=[subject, work]))
            self._workers[-1].start()

    def choose(self, subject: str, number: int, shown: Side, reasons: Sequence[Reason]) -> None:
        """Stores a choice, given as the chosen text's place on the page.

        It may come twice, and may replace an earlier one until the last has named the systems.
        """
        with self._collection.lock:
            comparison = self._collection.comparison(subject)
            if comparison is None or not 0 <= number < len(comparison.pairs):
                raise DeperError(f"{subject} has no pair {number} to choose from.")
            pair = comparison.pairs[number]
            winner: Side = 0 if shown == pair.first else 1
            choice = winner, [reason for reason in REASONS if reason in reasons]
            if (pair.winner, pair.reasons) == choice:
                return
            if comparison.next_pair is None:
                raise DeperError("You have finished, so your choices are final. Reload the page.")
            if number > comparison.next_pair:
                raise DeperError("That is not the pair that is waiting. Reload the page.")
            pair.winner, pair.reasons = choice
            self._collection.save_comparison(comparison)
            if comparison.next_pair is None:
                log.info("%s has finished comparing.", subject)

    def cancel(self, subject: str) -> None:
        """Drops a comparison that is still being written, so that nothing of it is stored."""
        with self._collection.lock:
            self._failures.pop(subject, None)
            if work := self._preparing.pop(subject, None):
                work.is_cancelled = True

    def close(self) -> None:
        """Waits for the models' step in hand. What is left unwritten can be begun again."""
        for subject in list(self._preparing):
            self.cancel(subject)
        for worker in self._workers:
            worker.join()

    def _obstacle(self, subject: str) -> str | None:
        plan = self._collection.plan
        if not plan.has_comparisons:
            return "This study has too few pictures for a comparison."
        if missing := set(plan.examples) - self._collection.descriptions(subject).keys():
            return f"Describe {len(missing)} more picture{'s'[: len(missing) - 1]} first."
        return None

    def _prepare(self, subject: str, work: _Preparation) -> None:
        try:
            texts = self._write(subject, work)
            with self._collection.lock:
                if not work.is_cancelled:
                    self._collection.save_comparison(self._shuffled(subject, texts))
                    self.cancel(subject)
        except Exception as error:  # The page would otherwise wait for ever.
            expected = isinstance(error, DeperError | OSError)
            log.error("No comparison for %s: %s", subject, error, exc_info=not expected)
            with self._collection.lock:
                if not work.is_cancelled:
                    self.cancel(subject)
                    self._failures[subject] = f"The descriptions could not be written: {error}"

    def _write(self, subject: str, work: _Preparation) -> list[list[str]]:
        """Returns each system's text for each picture, having enrolled from the examples alone."""
        collection, plan = self._collection, self._collection.plan
        with collection.lock:
            trials = Study.load(collection.folder).trials_of(subject)
        examples = [trial for trial in trials if trial.name in plan.examples]
        images = [collection.image(name) for name in plan.comparisons]
        batches = [images[i : i + _BATCH] for i in range(0, len(images), _BATCH)]
        steps = len(self._describers) * (1 + len(batches))
        texts: list[list[str]] = [[], []]
        for side, describer in enumerate(self._describers):
            persona = None
            for step, batch in enumerate([[], *batches], side * (1 + len(batches))):
                with self._model_lock:
                    if work.is_cancelled:
                        return texts
                    doing = "describing the pictures" if batch else "learning from your examples"
                    work.activity = f"Step {step + 1} of {steps}: {doing}"
                    if batch:
                        texts[side] += map(str, describer.describe(batch, persona))
                    else:
                        persona = describer.enroll(examples)
                work.progress = (step + 1) / steps
        return texts

    def _shuffled(self, subject: str, texts: list[list[str]]) -> Comparison:
        """Puts each system first equally often. Only what was said by now is a reference."""
        shuffler, names = random.SystemRandom(), self._collection.plan.comparisons
        said = self._collection.descriptions(subject)
        firsts: list[Side] = [0, 1] * -(-len(names) // 2)
        shuffler.shuffle(firsts)
        pairs = [
            Pair(name, (baseline, main), first, said.get(name))
            for name, baseline, main, first in zip(names, *texts, firsts, strict=False)
        ]
        shuffler.shuffle(pairs)
        return Comparison(subject, self._systems, pairs)


def _as_shown(pair: Pair) -> dict[str, Any]:
    return {"image": pair.image, "texts": [pair.texts[pair.first], pair.texts[1 - pair.first]]}


def _with_choice(pair: Pair) -> dict[str, Any]:
    """Gives the chosen text by its place on the page, which tells nothing of its system."""
    return _as_shown(pair) | {"text": int(pair.winner != pair.first), "reasons": pair.reasons}
