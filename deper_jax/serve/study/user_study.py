"""What participants and the experimenter can do in a study, apart from how it reaches a browser.

Every `subject` is a name as `subject_id` gives it.
"""

import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from deper_jax.data.collection.folder import Collection
from deper_jax.data.collection.participants import Participants
from deper_jax.data.collection.pictures import read_credits
from deper_jax.data.collection.records import MAX_WORDS, Box, Narration, Recording
from deper_jax.data.images import open_image
from deper_jax.data.study.description_table import text_fault
from deper_jax.data.study.study import Study
from deper_jax.data.text.nouns import NounFinder
from deper_jax.errors import DeperError
from deper_jax.serve.photos import as_jpeg, open_upload
from deper_jax.serve.study.blind import BlindComparisons
from deper_jax.serve.study.dictation import Dictation
from deper_jax.serve.study.pointing import corrected_boxes, pointed_boxes
from deper_jax.serve.study.systems import Systems
from deper_jax.storage.persona import Persona


class UserStudy:
    """A collection together with the models that learn from it. Any thread may call it."""

    def __init__(
        self, collection: Collection, systems: Systems, finder: NounFinder, dictation: Dictation
    ) -> None:
        self.collection, self.dictation, self.participants = (
            collection,
            dictation,
            Participants(collection),
        )
        self._systems, self._finder = systems, finder
        self._credits = read_credits(collection.folder)
        self._model_lock, self._finder_lock = threading.Lock(), threading.Lock()
        self._personas: dict[str, tuple[object, Persona]] = {}
        self.comparisons = BlindComparisons(
            collection, (systems.baseline, systems.main), self._model_lock
        )

    def state(self, subject: str) -> dict[str, Any]:
        """Returns all that a participant's page shows."""
        with self.collection.lock:
            said, boxes = self.collection.descriptions(subject), self.collection.boxes(subject)
        pictures = [
            {
                "name": name,
                "credit": self._credits.get(name),
                "described": name in said,
                "description": said.get(name),
                "boxes": boxes.get(name, []),
            }
            for name in self.collection.plan.pictures
        ]
        return {
            "subject": subject,
            "examples": len(self.collection.plan.examples),
            "pictures": pictures,
            "no_speech": self.dictation.obstacle,
            "comparison": self.comparisons.state(subject),
            "may_try": not self.comparisons.is_due(subject),
        }

    def overview(self) -> dict[str, Any]:
        """Returns everyone's progress and the current results, for the experimenter."""
        plan = self.collection.plan
        with self.collection.lock:
            said = self.collection.all_descriptions()
            people = [
                {
                    "subject": subject,
                    "examples": len(said.get(subject, {}).keys() & plan.examples),
                    "others": len(said.get(subject, {}).keys() & plan.comparisons),
                    **self.comparisons.progress(subject),
                }
                for subject in self.participants.subjects()
            ]
        return {
            "examples": len(plan.examples),
            "comparisons": len(plan.comparisons) if plan.has_comparisons else 0,
            "no_speech": self.dictation.obstacle,
            "people": people,
            "table": self.comparisons.table(),
        }

    def picture(self, number: int) -> bytes:
        """Returns a picture of the study as a JPEG that is upright, just as the models see it."""
        return as_jpeg(open_image(self.collection.image(self.collection.plan.pictures[number])))

    def boxes(self, narration: Narration) -> list[tuple[float, Box]]:
        """Returns the boxes that `add` would store, each with the time at which its noun began."""
        description = _tidied(narration.description)
        with self._finder_lock:
            return pointed_boxes(_with_description(narration, description), self._finder)

    def add(self, narration: Narration) -> list[Box]:
        """Stores a trial, and returns its boxes."""
        description = self._checked(narration.subject, narration.image, narration.description)
        boxes = [box for _, box in self.boxes(narration)]
        self.collection.add(Recording(_with_description(narration, description), boxes))
        return boxes

    def correct(self, subject: str, image: str, description: str, removed: Sequence[Box]) -> None:
        """Changes a stored trial's words, and drops the boxes that are removed or unnamed now."""
        description = self._checked(subject, image, description)
        with self.collection.lock, self._finder_lock:
            stored = self.collection.boxes(subject).get(image, [])
            boxes = [box for box in stored if box not in removed]
            boxes = corrected_boxes(boxes, description, self._finder)
            self.collection.correct(subject, image, description, boxes)

    def withdraw(self, subject: str, image: str) -> None:
        """Deletes one trial, and all that holds its words."""
        self.collection.withdraw(subject, image)
        self._personas.pop(subject, None)

    def remove(self, subject: str) -> None:
        """Deletes everything that is stored of a participant, and frees their name."""
        with self.collection.lock:
            self.comparisons.cancel(subject)
            self.collection.remove(subject)
            self.participants.remove(subject)
            self._personas.pop(subject, None)

    def persona_file(self, subject: str) -> bytes:
        """Returns the participant's persona as a file for `deper describe --persona`."""
        persona = self._persona(subject)
        with tempfile.TemporaryDirectory() as scratch:
            persona.save(path := Path(scratch, "persona.safetensors"))
            return path.read_bytes()

    def describe(self, subject: str, photo: bytes) -> dict[str, Any]:
        """Describes a photo in the participant's manner, and as the backbone does by itself."""
        images: list[Any] = [open_upload(photo)]
        persona = self._persona(subject)
        with self._model_lock:
            (own,) = self._systems.main.describe(images, persona)
            (plain,) = self._systems.plain.describe(images)
        return {
            key: {"description": str(text), "truncated": text.truncated}
            for key, text in (("personal", own), ("plain", plain))
        }

    def _checked(self, subject: str, image: str, description: str) -> str:
        """Returns a description as it is stored, and refuses one that a study could not use."""
        if image not in self.collection.plan.pictures:
            raise DeperError(f"This study has no picture {image[:80]!r}.")
        description = _tidied(description)
        if fault := text_fault(subject, description):
            raise DeperError(f"Not saved: {fault}.")
        return description

    def _persona(self, subject: str) -> Persona:
        """Enrols a participant from all of their trials, and again whenever those have changed."""
        with self.collection.lock:
            if not (said := self.collection.descriptions(subject)):
                raise DeperError("Describe a picture first.")
            if self.comparisons.is_due(subject):
                raise DeperError("Finish Compare first, since this would show which is which.")
            source = said, self.collection.boxes(subject)
            if (known := self._personas.get(subject)) and known[0] == source:
                return known[1]
            trials = Study.load(self.collection.folder).trials_of(subject)
        with self._model_lock:
            persona = self._systems.main.enroll(trials)
        self._personas[subject] = source, persona
        return persona


def _tidied(description: str) -> str:
    """Puts one space between words, and refuses too many of them."""
    words = description.replace("\0", " ").split()
    if len(words) > MAX_WORDS:
        raise DeperError(f"The description has {len(words):,} words, of at most {MAX_WORDS:,}.")
    return " ".join(words)


def _with_description(narration: Narration, description: str) -> Narration:
    return msgspec.structs.replace(narration, description=description)
