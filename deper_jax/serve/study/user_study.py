"""All that a participant can do, with no word of HTTP. A subject is as `subject_id` gives it."""

import tempfile
import threading
from pathlib import Path
from typing import Any

import msgspec

from deper_jax.data.collection.folder import Collection
from deper_jax.data.collection.records import MAX_WORDS, Box, Narration, Recording
from deper_jax.data.collection.roster import Roster
from deper_jax.data.images import open_image
from deper_jax.data.study.description_table import text_fault
from deper_jax.data.study.study import Study
from deper_jax.data.text.nouns import NounFinder
from deper_jax.errors import DeperError
from deper_jax.serve.photos import as_jpeg, open_upload
from deper_jax.serve.study.blind import BlindComparisons
from deper_jax.serve.study.listener import Listener
from deper_jax.serve.study.pointing import pointed_boxes
from deper_jax.serve.study.systems import Systems
from deper_jax.storage.persona import Persona


class UserStudy:
    def __init__(
        self, collection: Collection, systems: Systems, finder: NounFinder, listener: Listener
    ) -> None:
        self.collection, self.listener = collection, listener
        self.roster = Roster(collection)
        self._systems, self._finder = systems, finder
        self._turn, self._tagging = threading.Lock(), threading.Lock()
        self._personas: dict[str, tuple[dict[str, str], Persona]] = {}
        self.comparisons = BlindComparisons(
            collection, (systems.baseline, systems.main), self._turn
        )

    def state(self, subject: str) -> dict[str, Any]:
        plan, said = self.collection.plan, self.collection.descriptions(subject)
        return {
            "subject": subject,
            "examples": len(plan.examples),
            "pictures": [{"name": name, "described": name in said} for name in plan.pictures],
            "no_speech": self.listener.obstacle,
            "comparison": self.comparisons.state(subject),
        }

    def picture(self, number: int) -> bytes:
        """As a JPEG that is upright as the models see it, whatever a browser makes of the file."""
        return as_jpeg(open_image(self.collection.image(self.collection.plan.pictures[number])))

    def add(self, narration: Narration) -> list[Box]:
        if narration.image not in self.collection.plan.pictures:
            raise DeperError(f"This study has no picture {narration.image[:80]!r}.")
        words = narration.description.replace("\0", " ").split()
        if len(words) > MAX_WORDS:
            raise DeperError(f"Not saved: {len(words):,} words, of at most {MAX_WORDS:,}.")
        narration = msgspec.structs.replace(narration, description=" ".join(words))
        if fault := text_fault(narration.subject, narration.description):
            raise DeperError(f"Not saved: {fault}.")
        with self._tagging:
            boxes = pointed_boxes(narration, self._finder)
        self.collection.add(Recording(narration, boxes))
        return boxes

    def persona_file(self, subject: str) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            self._persona(subject).save(path := Path(scratch, "persona.safetensors"))
            return path.read_bytes()

    def describe(self, subject: str, photo: bytes) -> dict[str, Any]:
        """In the person's manner, and as the backbone does by itself."""
        images: list[Any] = [open_upload(photo)]
        persona = self._persona(subject)
        with self._turn:
            (own,) = self._systems.main.describe(images, persona)
            (plain,) = self._systems.plain.describe(images)
        return {
            key: {"description": str(text), "truncated": text.truncated}
            for key, text in (("personal", own), ("plain", plain))
        }

    def _persona(self, subject: str) -> Persona:
        """From all of the person's trials. It is made again when they have changed."""
        with self.collection.lock:
            if not (said := self.collection.descriptions(subject)):
                raise DeperError("Describe a picture first.")
            if (known := self._personas.get(subject)) and known[0] == said:
                return known[1]
            trials = Study.load(self.collection.folder).trials_of(subject)
        with self._turn:
            persona = self._systems.main.enroll(trials)
        self._personas[subject] = said, persona
        return persona
