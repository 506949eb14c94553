"""He et al.'s capgaze: five people's spoken captions, with raw gaze samples."""

import collections
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from deper_jax.data.study.writer import StudyWriter, check_folders
from deper_jax.errors import DeperError
from deper_jax.prepare.corpora.gaze_samples import detect_fixations
from deper_jax.prepare.corpora.pickles import read_pickled
from deper_jax.prepare.corpora.reading import Pictures, Unreadable, in_batches, read_json, stamps

_LAYOUT = (
    "capgaze is a folder with images/ID.jpg, transcribed_text/SUBJECT/ID.json and "
    "gaze_converted_2/SUBJECT/gaze/ID.npy."
)


class _Transcript(msgspec.Struct):
    text: str


def prepare(folder: Path, images: Path | None, out: Path) -> None:
    """Writes a study with a trial for each transcript, and the dominant eye's fixations."""
    texts = {(f.parts[-2], f.stem): f for f in folder.glob("transcribed_text/*/[!.]*.json")}
    gazes = {(f.parts[-3], f.stem): f for f in folder.glob("gaze_converted_2/*/gaze/[!.]*.npy")}
    if not texts:
        raise DeperError(f"{folder} holds no transcripts. {_LAYOUT}")
    if images is None and not (folder / "images").is_dir():
        raise DeperError(f"{folder} has no images/. Give --images the pictures' folder.")
    images = images or folder / "images"
    check_folders(out, images)
    pictures, keys = Pictures(images), sorted(texts | gazes)
    counts = collections.Counter[str]()
    identity = stamps(sorted([*texts.values(), *gazes.values()]))
    with StudyWriter(out, images, identity=identity) as writer:
        for batch in in_batches(keys, writer, counts, size=500, total=len(keys), unit="trial"):
            for key in batch:
                if key not in texts:
                    writer.exclude(gazes[key], 1, "gaze without a transcript")
                    continue
                try:
                    image, text = pictures.name(key[1]), read_json(texts[key], _Transcript).text
                except Unreadable as fault:
                    writer.exclude(texts[key], 1, str(fault))
                    continue
                fixations = _fixations(gazes.get(key), writer)
                if writer.add(key[0], image, text, origin=(texts[key], 1), fixations=fixations):
                    counts["Trials without a gaze file, kept without fixations"] += key not in gazes


def _fixations(file: Path | None, writer: StudyWriter) -> np.ndarray:
    """A gaze file that gives none is excluded, and its trial stays."""
    try:
        if file is not None:
            if len(fixations := detect_fixations(read_samples(file))):
                return fixations
            raise Unreadable("no fixation in the gaze samples")
    except Unreadable as fault:
        writer.exclude(file, 1, str(fault))
    return np.zeros((0, 4))


def read_samples(file: Path) -> np.ndarray:
    """Rows of (x, y, time) of the dominant eye, or of the other if that one was never found."""
    fields = read_pickled(file)
    try:
        dominant = int(np.asarray(fields["dominant_eye"]).item())
        names = {0: ("left_eye", "right_eye"), 1: ("right_eye", "left_eye")}[dominant]
        if np.isnan(points := _points(fields[names[0]])).all():
            points = _points(fields[names[1]])
        return np.column_stack([points, np.asarray(fields["time_stamp"], float)])
    except (KeyError, TypeError, ValueError) as error:
        raise Unreadable(f"unexpected fields: {type(error).__name__}, {error}") from None


def _points(entries: Any) -> np.ndarray:
    entries = entries if isinstance(entries, list | tuple) else np.asarray(entries)
    points = np.full((len(entries), 2), np.nan)
    for point, entry in zip(points, entries, strict=True):
        point[:] = np.asarray(entry, float)  # None becomes NaN.
    return points
