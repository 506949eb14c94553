"""Runs the model in the background, a few pictures ahead of the one that is being reviewed."""

import collections
import logging
import threading
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from deper_jax.data.images import Picture
from deper_jax.data.site.pictures import SitePicture
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)


class Learner(Protocol):
    def learn(self) -> int: ...

    def propose(self, picture: Picture) -> str: ...


class Proposal(NamedTuple):
    """A picture's `text`, or the `problem` for which it has none."""

    text: str = ""
    problem: str = ""


class Proposals:
    """No text is offered that was made before the latest edit was learned from.

    Attributes:
        learning: Whether the persona is behind the edits.
        examples: How many edits it was last made from.
        problem: Why it could not be, if it could not.
    """

    def __init__(self, learner: Learner) -> None:
        self.learning, self.examples, self.problem = True, 0, ""
        self._learner, self._changed = learner, threading.Condition()
        self._wanted: Sequence[SitePicture] = ()
        self._made: dict[str, Proposal] = {}
        self._ever_made: dict[str, set[str]] = collections.defaultdict(set)
        self._revision, self._closed = 0, False
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._worker.start()

    def want(self, pictures: Sequence[SitePicture]) -> None:
        """Says which pictures to describe, with the most urgent first."""
        with self._changed:
            self._wanted = pictures
            self._changed.notify_all()

    def get(self, key: str, wait: float = 0.0) -> Proposal | None:
        with self._changed:
            return self._changed.wait_for(lambda: self._made.get(key), wait)

    def is_generated(self, key: str, text: str) -> bool:
        with self._changed:
            return text in self._ever_made[key]

    def relearn(self) -> None:
        with self._changed:
            self._revision += 1
            self.learning = True
            self._made.clear()
            self._changed.notify_all()

    def close(self) -> None:
        """Returns once the last edit has been learned from."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._worker.join()

    def _next(self) -> SitePicture | None:
        return next((each for each in self._wanted if each.key not in self._made), None)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self.learning or self._closed or self._next())
                revision, picture = self._revision, None if self.learning else self._next()
                if self._closed and not self.learning:
                    return
            if picture:
                proposal = self._propose(picture)
            else:
                self._learn()
            with self._changed:
                if revision == self._revision and picture:
                    self._made[picture.key] = proposal
                    self._ever_made[picture.key].add(proposal.text)
                elif revision == self._revision:
                    self.learning = False
                self._changed.notify_all()

    def _learn(self) -> None:
        try:
            self.examples, self.problem = self._learner.learn(), ""
        except Exception as error:  # The review goes on with the persona that it has.
            self.problem = f"Your edits could not be learned from: {error}"
            log.error("%s", self.problem, exc_info=not isinstance(error, DeperError))

    def _propose(self, picture: SitePicture) -> Proposal:
        try:
            return Proposal(self._learner.propose(picture.open()))
        except Exception as error:  # The user can still write the text, or skip it.
            if not isinstance(error, DeperError):
                log.exception("Describing failed.")
            return Proposal(problem=getattr(error, "problem", None) or str(error))
