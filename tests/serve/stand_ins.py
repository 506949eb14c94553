"""Cheap stand-ins for the models, for tests that are about the page and not about them."""

import threading

from deper_jax.data.collection.records import System, Word
from deper_jax.data.text.description import Description
from deper_jax.errors import DeperError


class EchoPersona(str):
    def save(self, path):
        path.write_text(self)


class FixedDescriber:
    """Says one thing of every picture. It waits while `may_work` is cleared."""

    def __init__(self, name, text):
        self.system, self.text = System(name, name), text
        self.may_work, self.seen = threading.Event(), []
        self.may_work.set()

    def enroll(self, trials):
        self.may_work.wait()
        return EchoPersona("|".join(trial.description for trial in trials))

    def describe(self, images, persona=None):
        self.may_work.wait()
        self.seen += images
        return [Description(self.text)] * len(images)


class ScriptedDictation:
    """Hears `sentence`, whose words all last from `start` to `end`, unless told to fail."""

    obstacle = None

    def __init__(self):
        self.sentence, self.start, self.end = "There is a house.", 0, 60
        self.fails, self.sounds = False, []

    def words(self, wav):
        self.sounds.append(wav)
        if self.fails:
            raise DeperError("Whisper could not be downloaded.")
        return [Word(text, self.start, self.end) for text in self.sentence.split()]
