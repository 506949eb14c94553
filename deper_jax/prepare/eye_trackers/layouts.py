"""The columns of each vendor's table, and what their numbers mean."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence

from deper_jax.prepare.eye_trackers.export import OFF_IMAGE, SECONDS, Frame

ROLES: tuple[str, ...] = ("subject", "image", "x", "y", "start", "end", "duration")
ROLES += ("trial", "eye", "event", "valid", "id")

_UNIT = "(in)?(ms|msec|us|s|sec|secs|ns|(milli|micro)?seconds)?"
_FIXATION = "(currentfix|fixation|fix|event)?"
# Tried after a vendor's own names, since labs add such columns themselves.
_COMMON = {
    "subject": "subject subjectid participant participantname participantid",
    "image": "image imagename imagefile stimulus",
}


@dataclasses.dataclass(frozen=True)
class Layout:
    """A kind of table.

    Attributes:
        columns: By role, patterns for squashed column names, the best first.
        marks: The roles by which the table is known.
        pixels: Whether positions are pixels; None where only their size tells.
        units: Of start times and durations; None where only their size tells.
        rows: What a row is: a `fixation`, a `sample` with its own time, a video `frame` whose
            positions are averaged, or an `update` of which the last counts.
        invalid: The reason for excluding a row that is not `valid`.
    """

    name: str
    columns: Mapping[str, str]
    marks: tuple[str, ...] = ("x", "y")
    frame: Frame = Frame.SCREEN
    pixels: bool | None = True
    origin: str = "top-left"
    units: tuple[str | None, str | None] = ("ms", "ms")
    rows: str = "fixation"
    invalid: str = "marked as invalid"

    def find(self, header: Sequence[str], roles: Sequence[str] = ()) -> dict[str, str]:
        """Returns the header's name for each role that it has, or for each of `roles`."""
        squashed = [(squash(name), name) for name in header]
        found: dict[str, str] = {}
        for role in roles or list({**self.columns, **_COMMON}):
            for pattern in f"{self.columns.get(role, '')} {_COMMON.get(role, '')}".split():
                matches = re.compile(pattern).fullmatch
                for short, name in squashed:
                    if matches(short):
                        found.setdefault(role, name)
        return found


@functools.lru_cache(2**12)
def squash(name: str) -> str:
    """Keeps letters and digits only, so that `Duration [µs]` and R's `Duration..us.` are one."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).lower().replace("μ", "u"))


def unit_of(name: str) -> str | None:
    """Returns the unit of time that a column's name ends with, if any."""
    words = re.findall(r"[^\W_]+", name)
    last = squash(words[-1]) if len(words) > 1 else ""
    last = {"milliseconds": "ms", "microseconds": "us", "msec": "ms"}.get(last, last)
    last = "s" if last in ("sec", "secs", "seconds") else last
    return last if last in SECONDS else None


def _position(pattern: str) -> dict[str, str]:
    return {axis: pattern.replace("@", axis) for axis in "xy"}


_TOBII = {
    "image": "presentedmedianame presentedstimulusname medianame",
    "trial": "recordingname",
    "start": f"recordingtimestamp{_UNIT}",
    "duration": f"gazeeventduration{_UNIT} eyemovementeventduration{_UNIT}",
    "event": "eyemovementtype gazeeventtype",
    "id": "eyemovementtypeindex fixationindex",
    "message": "event studioevent",
    "left": "presentedmediapositionx(dacspx|rcspx|px)?",
    "top": "presentedmediapositiony(dacspx|rcspx|px)?",
    "width": "presentedmediawidth(px)?",
    "height": "presentedmediaheight(px)?",
    "screen width": "recordingresolutionwidth(px)?",
    "screen height": "recordingresolutionheight(px)?",
}
TOBII_SCREEN = Layout(
    "Tobii Pro Lab",
    _TOBII | _position("fixationpoint@(dacspx|px)?"),
    units=(None, "ms"),
    rows="sample",
)
TOBII_MEDIA = dataclasses.replace(
    TOBII_SCREEN,
    columns=_TOBII | _position("fixationpoint@mcsnorm"),
    frame=Frame.PICTURE,
    pixels=False,
    invalid=f"{OFF_IMAGE}: it has no position on the media",
)
TOBII_METRICS = Layout(
    "Tobii Pro Lab metrics",
    _position("fixationpoint@(mcsnorm|dacspx|px)?")
    | {"start": f"start{_UNIT}", "end": f"stop{_UNIT}", "duration": f"duration{_UNIT}"}
    | {"event": "eventtype", "id": "eventindex", "image": "media stimulus toi"}
    | {"trial": "recording", "period": "toi", "interval": "interval"},
    marks=("x", "y", "event"),
    pixels=None,
    units=(None, None),
    rows="update",  # A fixation has a row for each area of interest that it hit.
)
_PUPIL_CLOUD = {
    "trial": "sectionid recordingid",
    "recording": "recordingid",
    "start": "starttimestampns",
    "end": "endtimestampns",
    "duration": "durationms",
    "valid": "fixationdetected(onsurface|inreferenceimage)",
}
PUPIL_REFERENCE = Layout(
    "Pupil Cloud",
    _PUPIL_CLOUD | _position("fixation@px"),
    marks=("x", "y", "valid"),
    frame=Frame.REFERENCE,
    units=("ns", "ms"),
    invalid=f"{OFF_IMAGE}: not detected in it",
)
VENDORS = (
    Layout(
        "EyeLink Data Viewer",
        _position("currentfix@")
        | {role: f"currentfix{role}" for role in ("start", "end", "duration")}
        | {"subject": "recordingsessionlabel datafile", "trial": "trialindex", "eye": "eyeused"},
    ),
    TOBII_METRICS,
    TOBII_SCREEN,
    TOBII_MEDIA,
    dataclasses.replace(
        TOBII_SCREEN,
        name="Tobii Studio",
        columns=_TOBII
        | _position("fixationpoint@mcspx")
        | {"left": "mediaposxadcspx", "top": "mediaposyadcspx"}
        | {"width": "mediawidth", "height": "mediaheight"},
        marks=("x", "y", "image"),
        frame=Frame.MEDIA,
    ),
    Layout(
        "Tobii Studio",
        _position("mappedfixationpoint@")
        | {"start": "timestamp", "duration": "fixationduration", "id": "fixationindex"}
        | {"image": "stimuliname"},
        rows="sample",
    ),
    Layout(
        "Gazepoint",
        _position("fpog@")
        | {"start": "fpogs", "duration": "fpogd", "id": "fpogid", "valid": "fpogv"}
        | {"image": "medianame", "trial": "mediaid"},
        pixels=False,
        units=("s", "s"),
        rows="update",
    ),
    Layout(
        "Pupil Core",
        _position("normpos@")
        | {"start": "starttimestamp", "duration": "duration", "id": "fixationid id"}
        | {"valid": "onsu?rf"},
        marks=("x", "y", "valid"),
        frame=Frame.SURFACE,
        pixels=False,
        origin="bottom-left",
        units=("s", "ms"),
        rows="frame",
        invalid=f"{OFF_IMAGE}: not on the surface",
    ),
    dataclasses.replace(
        PUPIL_REFERENCE,
        columns=_PUPIL_CLOUD | _position("fixation@normalized"),
        marks=("x", "y"),
        frame=Frame.SURFACE,
        pixels=False,
        invalid=f"{OFF_IMAGE}: not on the surface",
    ),
    PUPIL_REFERENCE,
    Layout(
        "SMI BeGaze",
        _position("fixationposition@(px)? visualintakeposition@(px)?")
        | {role: f"event{role}trialtime{_UNIT} event{role}.*ms" for role in ("start", "end")}
        | {"duration": f"eventduration{_UNIT}", "image": "stimulus", "trial": "trial"}
        | {"event": "category", "eye": "eyelr eye"},
    ),
)
SCENE_CAMERAS = (
    Layout("Pupil Cloud", _position("fixation@px") | _PUPIL_CLOUD, marks=("x", "y", "start")),
    Layout(
        "Pupil Core", _position("normpos@") | {"start": "starttimestamp"}, marks=("x", "y", "start")
    ),
)
OTHER = Layout(
    "a table of fixations",
    {
        role: f"{role}{_UNIT} {_FIXATION}(t|time)?({words})(t|time|timestamp)?{_UNIT}"
        for role, words in {
            "start": "start|onset|begin",
            "end": "end|offset|stop",
            "duration": "duration|dur",
        }.items()
    }
    | _position("@(px)? (fixation|fix|gaze)?(pos|position)?@(pos|position)?(px|pix|pixels)?")
    | {"trial": "trial trial(index|id|number|num|no|nr)", "eye": "eye"},
    frame=Frame.SURFACE,
    pixels=None,
    units=(None, None),
)
