"""Scores row by row, and the paired difference between two systems."""

import collections
import itertools
import json
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from deper_jax.data.files import write_atomically
from deper_jax.metrics.resampling import RESAMPLES, Scenes
from deper_jax.metrics.statistics import Statistics
from deper_jax.metrics.subjects import subject_f1

# One run's rows. Each has a `group`, an `image` and its scores, and may have a `scene`, a
# `subject`, and the `guess` at that subject. A score is a number, or a numerator and denominator.
Sample = Sequence[Mapping[str, Any]]
# A row's image, its subject, and how many rows of both precede it.
_Key = tuple[str, str | None, int]


class Difference(NamedTuple):
    mean: float
    interval: list[float] | None


def write_rows(folder: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    write_atomically(folder / "rows.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def read_rows(folder: Path, **wanted: str) -> Sample:
    rows = map(json.loads, (folder / "rows.jsonl").read_text().splitlines())
    return [row for row in rows if wanted.items() <= row.items()]


def statistics_of(sample: Sample, score: str) -> Statistics:
    if score == "subject_f1":
        return subject_f1([row["subject"] for row in sample], [row["guess"] for row in sample])
    if isinstance(sample[0].get(score), list):
        return Statistics.of_ratio(np.array([row[score] for row in sample]))
    return Statistics.of_mean(row.get(score) for row in sample)


def difference(first: Sequence[Sample], second: Sequence[Sample], score: str) -> Difference:
    """The mean over the seeds of `first`, less that over the seeds of `second`.

    Both sides meet the same resamples of the scenes, and each draws its seeds anew in every one.
    A row counts only if every run has that score for it.
    """
    trials = {frozenset((r["image"], r.get("subject")) for r in rows) for rows in (*first, *second)}
    if len(trials) > 1:
        raise ValueError("A paired interval needs the same images and subjects on both sides.")
    if score != "subject_f1":
        undefined = {key for rows in (*first, *second) for key in _undefined(rows, score)}
        first, second = ([_without(rows, undefined) for rows in side] for side in (first, second))
    if not first[0]:
        return Difference(np.nan, None)
    random, totals, resampled = np.random.default_rng(0), [], []
    for side in (first, second):
        statistics = [statistics_of(sample, score) for sample in side]
        scores = np.array([_scenes(s).bootstrap(t) for s, t in zip(side, statistics, strict=True)])
        seeds = random.integers(len(side), size=(len(side), RESAMPLES))
        totals.append(np.mean([each.total() for each in statistics]))
        resampled.append(np.take_along_axis(scores, seeds, axis=0).mean(axis=0))
    differences = resampled[0] - resampled[1]
    defined = differences[np.isfinite(differences)]
    bounds = np.quantile(defined, [0.025, 0.975]).tolist() if defined.size else None
    return Difference(float(totals[0] - totals[1]), bounds)


def _keys(sample: Sample) -> Iterator[_Key]:
    earlier: collections.Counter[tuple[str, str | None]] = collections.Counter()
    for row in sample:
        trial = row["image"], row.get("subject")
        yield *trial, earlier[trial]
        earlier[trial] += 1


def _undefined(sample: Sample, score: str) -> Iterator[_Key]:
    return itertools.compress(_keys(sample), np.isnan(statistics_of(sample, score).per_row()))


def _without(sample: Sample, keys: Container[_Key]) -> Sample:
    return [row for key, row in zip(_keys(sample), sample, strict=True) if key not in keys]


def _scenes(sample: Sample) -> Scenes:
    return Scenes([SimpleNamespace(image=row["image"], scene=row.get("scene")) for row in sample])
