"""Reads EyeLink's ASC files, in which messages mark the trials and name the pictures."""

import bisect
import dataclasses
import math
import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import NamedTuple

from tqdm import tqdm

from deper_jax.data.study.exclusions import CUT_OFF
from deper_jax.data.tables.file import TableFile
from deper_jax.data.tables.rows import TableRow
from deper_jax.errors import DeperError, first_few
from deper_jax.prepare.eye_trackers.export import (
    NO_PICTURE,
    Export,
    ExportOptions,
    Fixation,
    Rectangle,
    eye_of,
)
from deper_jax.prepare.eye_trackers.messages import (
    TOGETHER,
    Meaning,
    Message,
    UnclearDisplays,
    time_on_screen,
)
from deper_jax.prepare.eye_trackers.numbers import NumberReader
from deper_jax.prepare.eye_trackers.showings import grouped

_NUMBER = r"-?\d+(?:\.\d+)?"
_MESSAGE = re.compile(rf"MSG\s+({_NUMBER})\s+(?:({_NUMBER})\s+)?(.*)")
_IMAGE = re.compile(rf"!V\s+IMGLOAD\s+(FILL|CENTER|TOP_LEFT)\s+(.+?)((?:\s+{_NUMBER}){{0,4}})")
_SCREEN = re.compile(r"(GAZE|DISPLAY)_COORDS[\s=]+" + r"[\s,]+".join([f"({_NUMBER})"] * 4))
_NAMED = re.compile(r"(!V\s+TRIAL_VAR\s+|(?i:var)\s+)?([^\s:=]+)[\s:=]+(.+)")
_FROM_TRACKER = re.compile(r"!|RECCFG|ELCL|THRESHOLDS|VALIDATE|DRIFTCORRECT|\w+_COORDS|TRIAL(ID|_)")
_EFIX = ("EFIX", "eye", "start", "end", "duration", "x", "y", "pupil")
_SYNC = re.compile(rf"SYNCTIME\s+({_NUMBER})")


class _Display(NamedTuple):
    onset: float
    image: str
    shown_at: Rectangle | None = None

    @property
    def stem(self) -> str:
        return PureWindowsPath(self.image).stem.casefold()


@dataclasses.dataclass
class _AscTrial:
    """The lines of one trial.

    `loaded` comes from IMGLOAD and CLEAR, and `named` from the user's own message or variable.
    """

    has_id: bool = False
    stopped: bool = False
    has_result: bool = False
    continues: bool = False  # It may be a further recording within the trial before.
    start: float = math.nan
    subject: str = ""
    loaded: list[_Display] = dataclasses.field(default_factory=list)
    named: list[_Display] = dataclasses.field(default_factory=list)
    messages: list[Message] = dataclasses.field(default_factory=list)
    fixations: list[Fixation] = dataclasses.field(default_factory=list)


def read_asc(file: TableFile, options: ExportOptions) -> Export:
    """Reads an ASC file's fixations, each with the picture that was shown when it began."""
    reader = _AscReader(Export(path=file.path, kind="EyeLink ASC"), options)
    try:
        encoding = file.encoding
    except DeperError:  # Each program that sends messages has its own encoding.
        encoding = "utf-8"
    with tqdm(file.lines(encoding), file.path.name, unit=" lines", delay=3, disable=None) as lines:
        for number, line in enumerate(lines, 1):
            if line[0].isdigit():
                reader.export.other_rows += 1
            elif line.strip():
                reader.read(number, line)
    return reader.finish()


class _AscReader:
    def __init__(self, export: Export, options: ExportOptions) -> None:
        self.export, self._options = export, options
        self._trials, self._numbers = [_AscTrial()], NumberReader()
        self._corner, self._has_gaze_frame = (0.0, 0.0), False
        self._has_ids = self._names_first = False  # A picture was named before any TRIALID.
        self._variables_first = False  # So was a variable, before any recording too.
        self._untimed = False  # No message said when some picture was shown.
        self._hints: dict[str, None] = {}

    def read(self, number: int, line: str) -> None:
        words, trial = line.split(), self._trials[-1]
        row = TableRow(self.export.path, number, dict(zip(_EFIX, words, strict=False)))
        if words[0] == "EFIX":
            trial.fixations.append(self._fixation(row, is_last=line[-1] not in "\r\n"))
            return
        self.export.other_rows += 1
        if words[0] == "START" and len(words) > 1:
            if trial.stopped:
                trial = self._begin(continues=not trial.has_result)
            trial.start = (
                self._numbers(TableRow(row.path, number, {"START": words[1]}), "START") / 1000
            )
            trial.messages.append(Message(trial.start, "START"))
        elif words[0] == "END":
            trial.stopped = True
        elif words[:2] == ["EVENTS", "HREF"]:
            raise row.error("events are in head coordinates. Convert again with edf2asc -eg.")
        elif message := _MESSAGE.fullmatch(line.strip()):
            self._message((float(message[1]) - float(message[2] or 0)) / 1000, message[3])

    def finish(self) -> Export:
        trials = self._trials[:1]
        for trial in self._trials[1:]:
            if trial.continues and trials[-1].has_id and not trial.has_id:
                for field in ("loaded", "named", "messages", "fixations"):
                    getattr(trials[-1], field).extend(getattr(trial, field))
            else:
                trials.append(trial)
        self._check_named_messages(trials)
        has_loads = any(display.image for trial in trials for display in trial.loaded)
        has_names = any(trial.named for trial in trials)
        by_name = has_names and ("image" in self._options.columns or not has_loads)
        for index, trial in enumerate(trials):
            self.export.fixations += self._on_displays(index, trial, by_name)
        if self._untimed:
            self.export.notes.append(
                "Where no message marks a picture's onset, it was taken to fill the recording."
            )
        self.export.image_hints = list(self._hints)
        return self.export

    def _begin(self, *, continues: bool = False) -> _AscTrial:
        self._trials.append(_AscTrial(continues=continues))
        return self._trials[-1]

    def _fixation(self, row: TableRow, is_last: bool) -> Fixation:
        if is_last and not row["pupil"]:
            return Fixation(row=row.number, problem=CUT_OFF)
        x, y, start, duration = (self._numbers(row, n) for n in ("x", "y", "start", "duration"))
        return Fixation(
            row=row.number,
            x=x - self._corner[0],
            y=y - self._corner[1],
            start=start / 1000,
            duration=duration / 1000,
            eye=eye_of(row["eye"]),
        )

    def _message(self, time: float, text: str) -> None:
        trial = self._trials[-1]
        if text.startswith("TRIALID"):
            trial = self._begin() if trial.has_id or trial.stopped else trial
            trial.has_id = self._has_ids = True
        elif text.startswith("TRIAL_RESULT"):
            trial.has_result = True
        delay = float(sync[1]) / 1000 if (sync := _SYNC.fullmatch(text)) else 0
        trial.messages.append(Message(time - delay, text))
        if image := _IMAGE.fullmatch(text):
            display = _Display(time, image[2].strip('"'), _rectangle(image[1], image[3]))
            self._showing(display.image).loaded.append(display)
        elif re.match(r"!V\s+CLEAR", text):
            trial.loaded.append(_Display(time, ""))
        elif screen := _SCREEN.match(text):
            self._screen(screen[1] == "GAZE", *map(float, screen.groups()[1:]))
        elif named := _NAMED.fullmatch(text):
            name, value, wanted = named[2].lower(), named[3].strip('"'), self._options.columns
            if name == wanted.get("subject", "").lower():
                trial.subject = value
            elif name == wanted.get("image", "image").lower():
                if named[1] or name == "trialid":
                    is_early = trial is self._trials[0] and math.isnan(trial.start)
                    self._variables_first |= is_early and not trial.has_id and not trial.fixations
                    trial = self._begin() if self._variables_first and trial.stopped else trial
                    trial.named.append(_Display(-math.inf, value))
                else:
                    self._showing(value).named.append(_Display(time, value))
            elif self._options.is_image(value):
                self._hints[named[2]] = None

    def _showing(self, image: str) -> _AscTrial:
        """Returns the trial that a picture which is named now belongs to."""
        trial = self._trials[-1]
        self._names_first |= not self._has_ids and self._options.is_image(image)
        if self._names_first or not self._has_ids:
            return self._begin() if trial.stopped else trial
        return _AscTrial() if trial.has_result else trial  # Between trials it could be either's.

    def _screen(self, is_gaze: bool, left: float, top: float, right: float, bottom: float) -> None:
        if (is_gaze or not self._has_gaze_frame) and right > left and bottom > top:
            # The last pixel is written as 1919 or as 1920.
            size = (right - left + 1) // 2 * 2, (bottom - top + 1) // 2 * 2
            self.export.screen, self._corner, self._has_gaze_frame = size, (left, top), is_gaze

    def _check_named_messages(self, trials: list[_AscTrial]) -> None:
        messages = [message for trial in trials for message in trial.messages]
        for name in (self._options.onset_message, self._options.offset_message):
            if name and name != "END" and not any(message.is_named(name) for message in messages):
                raise DeperError(
                    f"{self.export.path} has no message {name!r}. It has {_listed(messages)}."
                )

    def _on_displays(self, index: int, trial: _AscTrial, by_name: bool) -> Iterator[Fixation]:
        """Gives each fixation of a trial the picture that was shown when it began."""
        displays = self._displays(trial, by_name) or [_Display(-math.inf, "")]
        onsets = [display.onset for display in displays]
        subject = trial.subject or next((t.subject for t in self._trials if t.subject), "")
        for fixations in grouped(trial.fixations, lambda f: bisect.bisect_right(onsets, f.start)):
            latest = bisect.bisect_right(onsets, fixations[0].start) - 1
            display = displays[latest] if latest >= 0 else _Display(-math.inf, "")
            onset, offset = -math.inf, math.inf
            if display.image or not any(other.image for other in displays):
                until = [*onsets, math.inf][latest + 1]
                onset, offset = self._time_on_screen(trial, display, until, fixations)
            zero = max(time for time in (display.onset, onset, trial.start) if not math.isnan(time))
            for fixation in fixations:
                fixation.subject, fixation.showing = subject, (index, latest)
                fixation.image, fixation.shown_at = display.image, display.shown_at
                fixation.onset = zero if math.isfinite(zero) else math.nan
                if fixation.start < onset or fixation.start >= offset:
                    fixation.problem = NO_PICTURE
        yield from trial.fixations

    def _time_on_screen(
        self, trial: _AscTrial, display: _Display, until: float, fixations: list[Fixation]
    ) -> tuple[float, float]:
        """Finds when, between a display's loading and the next one's, it was on the screen."""
        since = display.onset - TOGETHER
        messages = sorted(m for m in trial.messages if since <= m.time < until)
        starts, is_timed = [f.start for f in fixations], display.onset > trial.start
        if not is_timed:  # What came before the recording, such as a drift check, does not count.
            messages = [
                m
                for m in messages
                if not m.time < trial.start - TOGETHER or m.meaning is not Meaning.OTHER
            ]
        try:
            onset, offset = time_on_screen(messages, starts, is_timed, self._options)
        except UnclearDisplays as option:
            raise DeperError(
                f"{self.export.path}, line {fixations[0].row}: this trial shows several displays, "
                f"and it is not clear when the picture was one. Name the message with {option} "
                f"TEXT. The trial has {_listed(messages)}."
            ) from None
        if not is_timed and onset == -math.inf and offset == math.inf:
            self._untimed = True
        return onset, offset

    def _displays(self, trial: _AscTrial, by_name: bool) -> list[_Display]:
        """Lists what was loaded for the screen, in order of onset."""
        is_image = self._options.is_image
        listed = trial.loaded
        if by_name and not any(d.stem == n.stem for d in listed for n in trial.named):
            listed = trial.named
        pictures = [display for display in listed if display.image]
        starts = [fixation.start for fixation in trial.fixations]
        if len(pictures) == 1 and all(start < pictures[0].onset for start in starts):
            return [pictures[0]._replace(onset=-math.inf)]  # It was logged after the trial.
        displays: list[_Display] = []
        for display in sorted(listed, key=lambda display: display.onset):
            if displays:
                last = displays[-1]
                beside = display.image and display.onset - last.onset < TOGETHER
                if display[1:] == last[1:] or (
                    beside and is_image(last.image) and not is_image(display.image)
                ):
                    continue
            displays.append(display)
        return displays


def _listed(messages: list[Message]) -> str:
    """Lists the experiment's own messages, and leaves out those that the tracker sends."""
    names = (message.text.split()[0] for message in messages if message.text)
    return first_few([n for n in dict.fromkeys(names) if not _FROM_TRACKER.match(n)], 12)


def _rectangle(anchor: str, numbers: str) -> Rectangle | None:
    """Returns where an IMGLOAD message puts its picture, if it says.

    Only a message with a size counts: scripts send the others for scaled pictures too.
    """
    if anchor == "FILL" or len(numbers.split()) < 4:
        return None
    x, y, width, height = map(float, numbers.split())
    if width <= 0 or height <= 0:
        return None
    return (
        (x - width / 2, y - height / 2, width, height)
        if anchor == "CENTER"
        else (x, y, width, height)
    )
