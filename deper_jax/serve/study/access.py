"""Decides whom a request to the study may speak for.

On loopback a name is enough, since whoever sits at the machine can read the study's folder. Beyond
it, a name belongs to the browser that first gave it, and to whoever has that person's own link.
"""

from typing import Any
from urllib.parse import urlencode

from flask import abort, request

from deper_jax.data.collection.folder import Collection, subject_id
from deper_jax.data.collection.participants import Participants
from deper_jax.serve.guard import forget, is_held, is_loopback, matches, remember


class Access:
    """Checks the current request against the participants of a study that is served on `host`."""

    def __init__(self, collection: Collection, participants: Participants, host: str) -> None:
        self._lock, self._participants = collection.lock, participants
        self._needs_keys = not is_loopback(host)

    def subject(self) -> str:
        """Returns the participant whom the request names, and refuses anyone else's name.

        A name that is free is taken by the first request that can store something under it.
        """
        subject = named_subject()
        with self._lock:
            if subject not in self._participants:
                if request.method != "GET":
                    self._admit(subject)
            elif not self._may_act_as(subject):
                abort(403, "That name is taken. If it is yours, open your own link to go on.")
        return subject

    def join(self) -> dict[str, Any]:
        """Takes the name if it is free. Otherwise it says whose it is, for the page to ask."""
        subject = named_subject()
        with self._lock:
            if known := self._participants.namesake(subject):
                return {"subject": known, "taken": True, "allowed": self._may_act_as(known)}
            self._admit(subject)
        return {"subject": subject, "taken": False, "allowed": True}

    def follow_own_link(self) -> None:
        """Lets a browser act as the participant whose own link it has opened."""
        if "pass" in request.args:
            subject = named_subject()
            known = subject in self._participants
            if not (known and matches(request.args["pass"], self._participants.key_of(subject))):
                abort(403, "This link is not valid any more. Ask the experimenter for a new one.")
            self._admit(subject)

    def sign_out(self) -> None:
        """Leaves nothing in the browser that the next person at it could use."""
        forget(self._participants.key_of(self.subject()))

    def invitation(self) -> str:
        """Returns the path at which a new participant starts."""
        return f"/?key={self._participants.server_key}" if self._needs_keys else "/"

    def own_link(self, subject: str) -> str | None:
        """Returns the path at which a participant goes on from any browser, if they need one."""
        if not (self._needs_keys and subject in self._participants):
            return None
        keys = {"key": self._participants.server_key, "pass": self._participants.key_of(subject)}
        return f"/?{urlencode({'subject': subject, **keys})}"

    def require_experimenter(self) -> None:
        """Refuses all but the experimenter's link, even on loopback, where participants sit too."""
        if not matches(request.args.get("pass"), self._participants.experimenter_key):
            abort(403, "This view needs the experimenter's link, which `deper serve` printed.")

    def _admit(self, subject: str) -> None:
        key = self._participants.key_of(subject)
        if self._needs_keys:
            remember(key)

    def _may_act_as(self, subject: str) -> bool:
        return not self._needs_keys or is_held(self._participants.key_of(subject))


def named_subject() -> str:
    """Returns the name in the current request, without asking whether it may be used."""
    return subject_id(request.args.get("subject", ""))
