"""Tells from an experiment's messages when its picture appeared and when it went."""

import enum
import functools
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from deper_jax.prepare.eye_trackers.export import ExportOptions

TOGETHER = 0.02  # Seconds within which several messages are about one display.

_PICTURE = {"image", "img", "picture", "pic", "photo", "scene", "stim", "stimulus", "stimuli"}
_OTHER = {"blank", "cross", "fix", "fixation", "fixcross", "dot", "mask", "isi", "iti"}
_OTHER |= {"instruction", "instructions", "feedback"}
_SHOWN = {"display", "screen", "show", "shown", "on", "onset", "start", "begin"}
_GONE = {"off", "offset", "end", "stop"}
_KNOWN = _PICTURE | _OTHER | _SHOWN | _GONE | {"target", "trial"}


class Meaning(enum.Enum):
    """What a message announces."""

    PICTURE = enum.auto()  # The picture appears.
    SYNC = enum.auto()  # EyeLink's SYNCTIME, which marks the display that counts.
    TARGET = enum.auto()  # A target appears, which is the picture if nothing else is.
    OTHER = enum.auto()  # Something else appears, such as a cross or a blank screen.
    GONE = enum.auto()  # The picture goes.
    DRAWN = enum.auto()  # Experiment Builder draws a display, and does not say which.
    NOTHING = enum.auto()


class Message(NamedTuple):
    """A message in a recording, with its time in seconds."""

    time: float
    text: str

    @property
    def meaning(self) -> Meaning:
        return _meaning(self.text)

    def is_named(self, name: str) -> bool:
        """Whether the text begins with `name`, in any case, and no letter follows that."""
        return re.match(rf"{re.escape(name.strip())}(?![^\W\d])", self.text, re.I) is not None


class UnclearDisplays(Exception):
    """Several displays were shown, and the messages do not say which was the picture."""


def time_on_screen(
    messages: Sequence[Message], starts: Sequence[float], is_timed: bool, options: ExportOptions
) -> tuple[float, float]:
    """Finds when a picture appeared and went. Either is infinite if the messages set no bound.

    Args:
        messages: Those sent while the picture may have been shown, in order of time.
        starts: When each fixation in that period began.
        is_timed: Whether the period is already known to begin with the picture's onset.
        options: The messages that the user has named, if any.

    Raises:
        UnclearDisplays: With the option that would settle it, if any fixation is in doubt.
    """
    if name := options.onset_message:
        onset = next((m.time for m in messages if m.is_named(name)), math.inf)
    else:
        onset = _onset(messages, starts, is_timed)
    later = [m for m in messages if m.time > onset + TOGETHER]
    if options.offset_message == "END":
        return onset, math.inf
    if name := options.offset_message:
        return onset, next((m.time for m in later if m.is_named(name)), math.inf)
    offset = next((m.time for m in later if m.meaning in (Meaning.OTHER, Meaning.GONE)), math.inf)
    redrawn = next((m.time for m in later if m.meaning is Meaning.DRAWN), math.inf)
    if math.isfinite(onset) and any(redrawn <= start < offset for start in starts):
        if redrawn < offset - TOGETHER:
            raise UnclearDisplays("--offset-message")
        offset = redrawn
    return onset, offset


def _onset(messages: Sequence[Message], starts: Sequence[float], is_timed: bool) -> float:
    def times(*meanings: Meaning) -> list[float]:
        return [message.time for message in messages if message.meaning in meanings]

    others = times(Meaning.OTHER)

    def own(meaning: Meaning) -> list[float]:
        return [t for t in times(meaning) if all(abs(t - other) > TOGETHER for other in others)]

    if found := times(Meaning.PICTURE) or own(Meaning.SYNC):
        return found[0]
    if is_timed:
        return -math.inf
    if found := times(Meaning.TARGET):
        return found[0]
    drawn = own(Meaning.DRAWN)
    gone = min(times(Meaning.GONE), default=math.inf) - TOGETHER
    drawn = [time for time in drawn if time < gone and any(start >= time for start in starts)]
    if drawn and drawn[-1] - drawn[0] <= TOGETHER:
        return drawn[0]
    if drawn or (others and any(start >= others[0] for start in starts) and _opens(messages)):
        raise UnclearDisplays("--onset-message")
    return -math.inf


def _opens(messages: Sequence[Message]) -> bool:
    """Whether the first other display is of a kind that comes before a picture."""
    first = next(message for message in messages if message.meaning is Meaning.OTHER)
    return not {"blank", "mask", "feedback", "iti"} & set(_words(first.text))


@functools.lru_cache(2**12)
def _meaning(text: str) -> Meaning:
    if re.match(r"!V\s+DRAW_LIST", text):
        return Meaning.DRAWN
    words = set(_words(text))
    if "synctime" in words:
        return Meaning.SYNC
    if not words or text.startswith("!") or not words <= _KNOWN:
        return Meaning.NOTHING
    if words & _OTHER:
        return Meaning.NOTHING if words & _GONE else Meaning.OTHER
    if words & _GONE:
        return Meaning.GONE if words & (_PICTURE | {"display"}) else Meaning.NOTHING
    if words & _PICTURE and words & _SHOWN:
        return Meaning.PICTURE
    if words & {"target", "display"} and words & _SHOWN and len(words) > 1:
        return Meaning.TARGET
    return Meaning.NOTHING


def _words(text: str) -> list[str]:
    """Splits a message such as `imageOnset 3 a.png` into words, without numbers and file names."""
    text = re.sub(r"\S+\.[A-Za-z]{3,4}\b", " ", text)
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)]
