"""Each person's blind comparison: it is written in the background, and then asked pair by pair."""

import logging
import random
import threading
from collections.abc import Sequence
from typing import Any

from deper_jax.data.collection.folder import Collection
from deper_jax.data.collection.records import REASONS, Comparison, Pair, Reason, Side
from deper_jax.data.study.study import Study
from deper_jax.errors import DeperError
from deper_jax.serve.study.preferences import preference_table
from deper_jax.serve.study.systems import Describer

log = logging.getLogger(__name__)

_TOGETHER = 5


class BlindComparisons:
    """`turn` is held by whoever uses the models."""

    def __init__(
        self, collection: Collection, describers: tuple[Describer, Describer], turn: threading.Lock
    ) -> None:
        self._collection, self._describers, self._turn = collection, describers, turn
        self._progress: dict[str, float] = {}
        self._failures: dict[str, str] = {}
        self._closing = threading.Event()
        self._workers: list[threading.Thread] = []

    def state(self, subject: str) -> dict[str, Any]:
        """Before the last choice, nothing in it names a system."""
        with self._collection.lock:
            if subject in self._progress:
                return {"stage": "preparing", "progress": self._progress[subject]}
            if (comparison := self._collection.comparison(subject)) is None:
                if obstacle := self._obstacle(subject):
                    return {"stage": "blocked", "message": obstacle}
                return {"stage": "ready", "message": self._failures.get(subject)}
            if (number := comparison.next_pair) is not None:
                pair = comparison.pairs[number]
                return {
                    "stage": "choosing",
                    "pair": number,
                    "pairs": len(comparison.pairs),
                    "image": pair.image,
                    "texts": [pair.texts[pair.first], pair.texts[1 - pair.first]],
                }
            everyone = self._collection.comparisons()
        return {"stage": "finished", "table": preference_table(everyone, comparison.systems)}

    def begin(self, subject: str) -> None:
        """Does nothing for one that has begun, so nobody gets a second shuffle."""
        with self._collection.lock:
            if subject in self._progress or self._collection.comparison(subject):
                return
            if obstacle := self._obstacle(subject):
                raise DeperError(obstacle)
            self._progress[subject] = 0
            self._workers.append(worker := threading.Thread(target=self._prepare, args=[subject]))
            worker.start()

    def choose(self, subject: str, number: int, shown: Side, reasons: Sequence[Reason]) -> None:
        """`shown` is the place of the chosen text on the page. The same choice may come twice."""
        with self._collection.lock:
            comparison = self._collection.comparison(subject)
            if comparison is None or not 0 <= number < len(comparison.pairs):
                raise DeperError(f"{subject} has no pair {number} to choose from.")
            pair = comparison.pairs[number]
            winner: Side = 0 if shown == pair.first else 1
            choice = winner, [reason for reason in REASONS if reason in reasons]
            if number == comparison.next_pair:
                pair.winner, pair.reasons = choice
                if number + 1 == len(comparison.pairs):
                    log.info("%s has finished comparing.", subject)
                self._collection.save_comparison(comparison)
            elif (pair.winner, pair.reasons) != choice:
                raise DeperError("That is not the pair that is waiting. Reload the page.")

    def close(self) -> None:
        """Waits for the step in hand. What is left unwritten can be begun again."""
        self._closing.set()
        for worker in self._workers:
            worker.join()

    def _obstacle(self, subject: str) -> str | None:
        plan = self._collection.plan
        if not plan.comparisons or len(plan.examples) < 2:
            return "This study has too few pictures for a comparison."
        if missing := set(plan.examples) - self._collection.descriptions(subject).keys():
            return f"Describe {len(missing)} more picture{'s'[: len(missing) - 1]} first."
        return None

    def _prepare(self, subject: str) -> None:
        try:
            if texts := self._write(subject):
                self._collection.save_comparison(self._shuffled(subject, texts))
            self._failures.pop(subject, None)
        except Exception as error:  # The page would otherwise wait for ever.
            expected = isinstance(error, DeperError | OSError)
            log.error("No comparison for %s: %s", subject, error, exc_info=not expected)
            self._failures[subject] = f"The descriptions could not be written: {error}"
        finally:
            with self._collection.lock:
                del self._progress[subject]

    def _write(self, subject: str) -> list[list[str]] | None:
        """Each system's text for each picture, from the examples alone."""
        collection, plan = self._collection, self._collection.plan
        with collection.lock:
            trials = Study.load(collection.folder).trials_of(subject)
        examples = [trial for trial in trials if trial.name in plan.examples]
        images = [collection.image(name) for name in plan.comparisons]
        batches = [images[i : i + _TOGETHER] for i in range(0, len(images), _TOGETHER)]
        texts: list[list[str]] = [[], []]
        for describer, written in zip(self._describers, texts, strict=True):
            persona = None
            for batch in [[], *batches]:
                with self._turn:
                    if self._closing.is_set():
                        return None
                    if persona is None:
                        persona = describer.enroll(examples)
                    else:
                        written += map(str, describer.describe(batch, persona))
                self._progress[subject] += 1 / (2 * (1 + len(batches)))
        return texts

    def _shuffled(self, subject: str, texts: list[list[str]]) -> Comparison:
        """Each system comes first equally often. Only what was said by now is a reference."""
        luck, names = random.SystemRandom(), self._collection.plan.comparisons
        said = self._collection.descriptions(subject)
        firsts: list[Side] = [0, 1] * -(-len(names) // 2)
        luck.shuffle(firsts)
        pairs = [
            Pair(name, (baseline, main), first, said.get(name))
            for name, baseline, main, first in zip(names, *texts, firsts, strict=False)
        ]
        luck.shuffle(pairs)
        return Comparison(subject, (self._describers[0].system, self._describers[1].system), pairs)
