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
from deper_jax.prepare.corpora.reading import (
    PictureIndex,
    UnreadableRecord,
    in_batches,
    read_json,
    stamps,
)
from deper_jax.prepare.paths import AnyPath, local_path
from deper_jax.prepare.review import PreparedStudy, review

_LAYOUT = (
    "capgaze is a folder with images/ID.jpg, transcribed_text/SUBJECT/ID.json and "
    "gaze_converted_2/SUBJECT/gaze/ID.npy."
)


class _Transcript(msgspec.Struct):
    text: str


def prepare_capgaze(
    folder: AnyPath, out: AnyPath, *, images: AnyPath | None = None
) -> PreparedStudy:
    """Makes a study with a trial for each transcript, and the dominant eye's fixations.

    Args:
        folder: The corpus, which holds transcribed_text/ and gaze_converted_2/.
        out: The study's folder.
        images: The folder of pictures, if it is not the corpus's images/.
    """
    folder, out = local_path(folder), local_path(out)
    texts = {(f.parts[-2], f.stem): f for f in folder.glob("transcribed_text/*/[!.]*.json")}
    gazes = {(f.parts[-3], f.stem): f for f in folder.glob("gaze_converted_2/*/gaze/[!.]*.npy")}
    if not texts:
        raise DeperError(f"{folder} holds no transcripts. {_LAYOUT}")
    if images is None and not (folder / "images").is_dir():
        raise DeperError(f"{folder} has no images/. Give --images the pictures' folder.")
    images = local_path(images or folder / "images")
    check_folders(out, images, "capgaze")
    pictures, keys = PictureIndex(images), sorted(texts | gazes)
    counts = collections.Counter[str]()
    identity = stamps(sorted([*texts.values(), *gazes.values()]))
    with StudyWriter(out, images, kind="capgaze", sources=[folder], identity=identity) as writer:
        for batch in in_batches(keys, writer, counts, size=500, total=len(keys), unit="trial"):
            for key in batch:
                if key not in texts:
                    writer.exclude(gazes[key], 1, "gaze without a transcript")
                    continue
                try:
                    image, text = pictures.name(key[1]), read_json(texts[key], _Transcript).text
                except UnreadableRecord as fault:
                    writer.exclude(texts[key], 1, str(fault))
                    continue
                fixations = _fixations(gazes.get(key), writer)
                if writer.add(key[0], image, text, origin=(texts[key], 1), fixations=fixations):
                    counts["Trials without a gaze file, kept without fixations"] += key not in gazes
    return review(out)


def _fixations(file: Path | None, writer: StudyWriter) -> np.ndarray:
    """Detects a trial's fixations. A gaze file without any is excluded, and its trial stays."""
    if file is None:
        return np.zeros((0, 4))
    try:
        if len(fixations := detect_fixations(read_samples(file))):
            return fixations
        raise UnreadableRecord("no fixation in the gaze samples")
    except UnreadableRecord as fault:
        writer.exclude(file, 1, str(fault))
    return np.zeros((0, 4))


def read_samples(file: Path) -> np.ndarray:
    """Reads rows of (x, y, time) of the dominant eye, or the other if that was never found."""
    fields = read_pickled(file)
    try:
        dominant = int(np.asarray(fields["dominant_eye"]).item())
        names = {0: ("left_eye", "right_eye"), 1: ("right_eye", "left_eye")}[dominant]
        if np.isnan(points := _points(fields[names[0]])).all():
            points = _points(fields[names[1]])
        return np.column_stack([points, np.asarray(fields["time_stamp"], float)])
    except (KeyError, TypeError, ValueError) as error:
        raise UnreadableRecord(f"unexpected fields: {type(error).__name__}, {error}") from None


def _points(entries: Any) -> np.ndarray:
    entries = entries if isinstance(entries, list | tuple) else np.asarray(entries)
    points = np.full((len(entries), 2), np.nan)
    for point, entry in zip(points, entries, strict=True):
        point[:] = np.asarray(entry, float)  # None becomes NaN.
    return points
