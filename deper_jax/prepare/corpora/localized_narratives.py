"""Localized Narratives: spoken descriptions, and where the speaker's mouse pointed meanwhile."""

import bisect
import collections
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deper_jax.data.files import digest
from deper_jax.data.study.attention_table import MAX_SECONDS
from deper_jax.data.study.writer import StudyWriter, check_folders
from deper_jax.data.text.nouns import NounFinder
from deper_jax.data.text.pipelines import ENGLISH
from deper_jax.errors import DeperError
from deper_jax.prepare.corpora.narrative_files import (
    Narrative,
    NarrativeLine,
    find_files,
    read_lines,
    survey,
)
from deper_jax.prepare.corpora.reading import PictureIndex, UnreadableRecord, in_batches, stamps
from deper_jax.prepare.corpora.traces import trace_boxes
from deper_jax.prepare.paths import AnyPath, local_path, local_paths
from deper_jax.prepare.review import PreparedStudy, review

_KIND = "localized-narratives"
_BATCH = 256
_VALIDATE_ONE_IN = 50
_LIKE_PIXELS = 10


class _Entry(NamedTuple):
    line: NarrativeLine
    record: Narrative
    image: str

    @property
    def words(self) -> list[str]:
        """The utterances, where there is a trace to go with them."""
        timed = self.record.timed_caption or []
        return [each.utterance.strip() for each in timed] if any(self.record.traces or ()) else []


def prepare_localized_narratives(
    sources: AnyPath | Sequence[AnyPath], out: AnyPath, *, images: AnyPath, language: str = ENGLISH
) -> PreparedStudy:
    """Makes a study with a trial for each record, and a box for each noun that was pointed at.

    Args:
        sources: The corpus's .jsonl files, or their folder.
        out: The study's folder.
        images: The folder of pictures, which may lie in subfolders.
        language: The name or folder of the spaCy pipeline that finds nouns.
    """
    files, out, images = find_files(local_paths(sources)), local_path(out), local_path(images)
    check_folders(out, images, _KIND)
    pictures = PictureIndex(images)
    total, parts = survey(files)
    has_split = "train" in parts and len(parts) > 1 and "" not in parts
    columns = ("split", "label") if has_split else ("label",)
    finder: NounFinder | None = None
    counts = collections.Counter[str]()
    with StudyWriter(
        out, images, kind=_KIND, sources=files, columns=columns, identity=[stamps(files), language]
    ) as writer:
        lines = itertools.chain.from_iterable(map(read_lines, files))
        for batch in in_batches(lines, writer, counts, size=_BATCH, total=total, unit="record"):
            entries = _read(batch, pictures, writer)
            texts = [" ".join(entry.words) for entry in entries]
            if finder is None and any(texts):
                finder = NounFinder(language)
                _check_language(finder, texts)
            found = finder.spans(texts) if finder else [[] for _ in texts]
            for entry, nouns in zip(entries, found, strict=True):
                _add(entry, nouns, _split(entry, parts) if has_split else None, writer, counts)
    return review(out)


def _read(
    lines: Sequence[NarrativeLine], pictures: PictureIndex, writer: StudyWriter
) -> list[_Entry]:
    entries = []
    for line in lines:
        try:
            record = line.read(Narrative)
            entries.append(_Entry(line, record, pictures.name(str(record.image_id))))
        except UnreadableRecord as fault:
            writer.exclude(line.file, line.number, str(fault))
    return entries


def _check_language(finder: NounFinder, texts: Sequence[str]) -> None:
    if not finder.can_read(texts):
        raise DeperError(
            f"The captions are not in the language of {finder.name}, so it cannot find their "
            "nouns. Name a spaCy pipeline for theirs, as in --language nl_core_news_sm."
        )


def _split(entry: _Entry, parts: set[str]) -> str:
    """Returns a record's split.

    With one held-out part, as in COCO, that is the test set, and training images validate.
    """
    part = entry.line.part(entry.record)
    if len(parts) == 3:
        return part
    if part != "train":
        return "test"
    return "train" if int(digest(Path(entry.image).stem), 16) % _VALIDATE_ONE_IN else "val"


def _add(
    entry: _Entry,
    nouns: Sequence[tuple[int, str]],
    split: str | None,
    writer: StudyWriter,
    counts: collections.Counter[str],
) -> None:
    boxes = _boxes(entry, nouns)
    pointed = ~np.isnan(boxes[:, 0])
    if writer.add(
        str(entry.record.annotator_id),
        entry.image,
        entry.record.caption or "",
        origin=(entry.line.file, entry.line.number),
        split=split,
        boxes=boxes[pointed],
        labels=[word for (_, word), kept in zip(nouns, pointed, strict=True) if kept],
    ):
        counts["Records without a trace or word times, kept without boxes"] += not entry.words
        counts["Nouns with a box"] += int(pointed.sum())
        counts["Nouns spoken while no pointer sample was taken"] += int((~pointed).sum())


def _boxes(entry: _Entry, nouns: Sequence[tuple[int, str]]) -> np.ndarray:
    """Returns a box for each noun, around the trace while it was spoken.

    A noun has the times of the utterance that it begins in.
    """
    if not nouns:
        return np.zeros((0, 5))
    timed = entry.record.timed_caption or []
    ends = list(itertools.accumulate(len(word) + 1 for word in entry.words))
    utterances = [timed[bisect.bisect(ends, start)] for start, _ in nouns]
    spoken = np.array([(each.start_time, each.end_time) for each in utterances])
    segments = [
        np.array([[p.x for p in points], [p.y for p in points], [p.t for p in points]]).T
        for points in entry.record.traces or ()
    ]
    _check_units(entry, np.concatenate(segments))
    return trace_boxes(segments, spoken)


def _check_units(entry: _Entry, samples: np.ndarray) -> None:
    """Refuses a trace in pixels, and times in milliseconds.

    The bounds are wide, so that no odd record of the real corpus stops its conversion.
    """
    where, timed = f"{entry.line.file}, line {entry.line.number}", entry.record.timed_caption or []
    if max(samples[:, :2].mean(axis=0)) > _LIKE_PIXELS:
        raise DeperError(
            f"{where}: the trace looks like pixels, but x and y must be fractions of the image. "
            "Divide x by its width and y by its height."
        )
    end, times = max(each.end_time for each in timed), samples[:, 2]
    slow_words = end > MAX_SECONDS * max(3, len(" ".join(entry.words).split()))
    slow_samples = times.max() > 20 * end > 0 and np.ptp(times) > len(times)
    if slow_words or slow_samples:
        raise DeperError(
            f"{where}: the times of {'timed_caption' if slow_words else 'the trace'} look like "
            "milliseconds, but all times must be in seconds. Divide them by 1000."
        )
