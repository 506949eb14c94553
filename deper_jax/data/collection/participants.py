"""Who has joined a collection, and the secret keys that open its pages."""

import secrets

from msgspec import Struct, field

from deper_jax.data.collection.folder import Collection
from deper_jax.data.collection.records import read_record, write_record


def _new_key() -> str:
    return secrets.token_urlsafe(16)


class _Keys(Struct):
    server: str = field(default_factory=_new_key)
    experimenter: str = field(default_factory=_new_key)
    participants: dict[str, str] = {}


class Participants:
    """The participants of a collection, each with a key of their own.

    Keys are kept so that links outlast a restart, in a folder that only its owner can read.
    """

    def __init__(self, collection: Collection) -> None:
        self._collection, self._path = collection, collection.folder / ".keys/keys.json"
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        if not self._path.exists():
            write_record(self._path, _Keys())
        self._keys = read_record(self._path, _Keys)
        self.server_key, self.experimenter_key = self._keys.server, self._keys.experimenter

    def __contains__(self, subject: str) -> bool:
        return subject in self._keys.participants or subject in self._collection.subjects()

    def subjects(self) -> list[str]:
        """Returns everyone who has joined or has anything stored, in order of name."""
        with self._collection.lock:
            return sorted({*self._keys.participants, *self._collection.subjects()})

    def namesake(self, subject: str) -> str | None:
        """Returns the participant who has this name, or else one whose name differs in case."""
        if subject in self:
            return subject
        return next((s for s in self.subjects() if s.casefold() == subject.casefold()), None)

    def key_of(self, subject: str) -> str:
        """Returns a participant's key. Someone who has none becomes a participant, and gets one."""
        with self._collection.lock:
            if subject not in self._keys.participants:
                self._save(self._keys.participants | {subject: _new_key()})
            return self._keys.participants[subject]

    def remove(self, subject: str) -> None:
        """Frees a name. Its key opens nothing afterwards."""
        with self._collection.lock:
            self._save({s: key for s, key in self._keys.participants.items() if s != subject})

    def _save(self, participants: dict[str, str]) -> None:
        write_record(
            self._path, keys := _Keys(self.server_key, self.experimenter_key, participants)
        )
        self._keys = keys
