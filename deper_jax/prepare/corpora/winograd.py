"""Murlidaran and Eckstein's Winograd scenes: descriptions of paired photographs, with gaze."""

import collections
import functools
import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from deper_jax.data.images import ImageError, image_size
from deper_jax.data.study.writer import StudyWriter, check_folders
from deper_jax.errors import DeperError
from deper_jax.prepare.corpora import github
from deper_jax.prepare.corpora.reading import (
    PictureIndex,
    UnreadableRecord,
    in_batches,
    read_json,
    stamps,
)
from deper_jax.prepare.paths import AnyPath, local_path
from deper_jax.prepare.review import PreparedStudy, review

REPOSITORY = "shravan1394/WinogradDataset"
COMMIT = "a0d7ecff52fa10707f46b062b7769a7d1fabad42"

_WANTED = re.compile(
    r"SubjectData/[^/]+/Study2/(BL|OM)/data\.json|WinogradImages/Set_[12]/\d+_[12]\.(?i:jpg)"
)
_VERSIONS = {"BL": 1, "OM": 2}
_UNRELEASED = (14, 15)
_HEIGHT, _CENTRE = 577, (640, 412)  # Of the picture on the screen, in pixels.
_PLACEMENT = (
    f"The screen was 1280x1024, and each picture was {_HEIGHT} pixels high, centred at {_CENTRE}."
)
_ONSET = "STIMULUS PRESENTATION ROUTINE starting."
_HELD_OUT = dict.fromkeys((3, 7, 12, 17, 20), "test") | dict.fromkeys((6, 18), "val")


class _Gaze(msgspec.Struct, rename="pascal"):
    all_fixations: list[tuple[float | None, float | None, float | None, float | None]] = []


class _Session(msgspec.Struct, rename="pascal"):
    trial_order: list[int]
    descriptions: list[str | None]
    eye_track_data: list[_Gaze | None] = []
    task_messages: list[list[Any]] = []


class _File(msgspec.Struct, rename="pascal"):
    data: _Session


def prepare_winograd(
    folder: AnyPath | None, out: AnyPath, *, images: AnyPath | None = None
) -> PreparedStudy:
    """Makes a study from the corpus's description task.

    Args:
        folder: A copy of the corpus, which holds SubjectData/, or None to download it.
        out: The study's folder.
        images: The folder of pictures, if it is not the corpus's WinogradImages/.
    """
    out = local_path(out)
    copy_images = folder is None and images is None  # A study must outlive the cache.
    folder = _download() if folder is None else local_path(folder)
    files = sorted(folder.glob("SubjectData/*/Study2/*/data.json"))
    if not (files := [file for file in files if file.parent.name in _VERSIONS]):
        raise DeperError(
            f"{folder} holds no SubjectData/ID/Study2/BL/data.json, nor one under OM. "
            "Name the corpus's top folder, or none to have it downloaded."
        )
    if images is None and not (folder / "WinogradImages").is_dir():
        raise DeperError(
            f"{folder} has no WinogradImages/. Name the pictures' folder with --images."
        )
    images = local_path(images or folder / "WinogradImages")
    check_folders(out, images, "winograd")
    pictures = PictureIndex(images)
    size_of = functools.cache(lambda name: image_size(images / name))
    unseen = sorted({file.parts[-4] for file in files})[2::5]
    columns, counts = ("split", "scene"), collections.Counter[str]()
    with StudyWriter(
        out,
        images,
        kind="winograd",
        sources=[folder],
        columns=columns,
        identity=stamps(files),
        copy_images=copy_images,
    ) as writer:
        if writer.position is None:
            writer.record.notes.append(_PLACEMENT)
        for batch in in_batches(files, writer, counts, size=10, total=len(files), unit="subject"):
            for file in batch:
                try:
                    session = read_json(file, _File).data
                except UnreadableRecord as fault:
                    writer.exclude(file, 1, str(fault))
                    continue
                role = "support" if file.parts[-4] in unseen else "train"
                _add_session(file, session, role, pictures, size_of, writer)
    return review(out)


def _download() -> Path:
    try:
        return github.download(REPOSITORY, COMMIT, _WANTED)
    except github.DownloadError as error:
        raise DeperError(
            f"{error} Run the command again to go on, or clone https://github.com/{REPOSITORY} "
            "and name that folder."
        ) from error


def _add_session(
    file: Path,
    session: _Session,
    role: str,
    pictures: PictureIndex,
    size_of: Callable[[str], tuple[int, int]],
    writer: StudyWriter,
) -> None:
    onsets = [float(entry[-1]) for entry in session.task_messages if entry[:-1] == [_ONSET]]
    trials = itertools.zip_longest(
        session.trial_order, session.descriptions, session.eye_track_data
    )
    for row, (index, description, gaze) in enumerate(trials, 1):
        try:
            if index is None:
                raise UnreadableRecord("trial is not in TrialOrder")
            if (scene := index + 1) in _UNRELEASED:
                raise UnreadableRecord(f"the corpus does not release this picture: scene {scene}")
            image = pictures.name(f"{scene}_{_VERSIONS[file.parent.name]}")
            fixations = _fixations(gaze or _Gaze(), size_of(image), onsets)
        except UnreadableRecord as fault:
            writer.exclude(file, row, str(fault))
        except ImageError as error:
            writer.exclude(file, row, f"image cannot be read: {image}: {error.problem}")
        else:
            writer.add(
                file.parts[-4],
                image,
                description or "",
                origin=(file, row),
                split=_HELD_OUT.get(scene, role),
                scene=str(scene),
                fixations=fixations,
            )


def _fixations(gaze: _Gaze, size: tuple[int, int], onsets: list[float]) -> np.ndarray:
    """Converts one trial's fixations to fractions of the picture.

    Times run from the picture's onset, or from the first fixation where none is recorded.
    """
    if not gaze.all_fixations:
        return np.zeros((0, 4))
    values = np.array(gaze.all_fixations, float)
    x, y, start, end = np.where(np.isfinite(values), values, np.nan).T
    width = int(_HEIGHT * size[0] / size[1])
    left, top = _CENTRE[0] - width // 2, _CENTRE[1] - _HEIGHT // 2
    onset = max((time for time in onsets if time <= np.nanmax(end)), default=np.nanmin(start))
    return np.column_stack([(x - left) / width, (y - top) / _HEIGHT, start - onset, end - start])
