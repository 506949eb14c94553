"""A flat map of the subjects' embeddings, by principal components."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deper_jax.report.contents import Subject

WIDTH, HEIGHT = 440, 360
MOST_TRIALS = 2000

_MARGIN = 24
_LONGEST_LABEL = 14
_LETTER = (6.5, 11)  # A generous width and height.
_SIDES = np.array([(0, -1), (0, 1), (1, 0), (-1, 0)])


class Label(NamedTuple):
    text: str
    x: int
    y: int


class Place(NamedTuple):
    subject: Subject
    x: int
    y: int
    trials: list[list[int]]
    label: Label | None  # None where there is no room.


class Map(NamedTuple):
    places: list[Place]
    variance: float  # The share of the personas' variance that the two axes hold.
    trials_drawn: int
    trials: int


def embedding_map(subjects: Sequence[Subject]) -> Map | None:
    """None unless two or more personas differ."""
    subjects = [s for s in subjects if s.embedding is not None and np.isfinite(s.embedding).all()]
    if len(subjects) < 2:
        return None
    personas = _directions(np.array([subject.embedding for subject in subjects]))
    centre = personas.mean(axis=0)
    _, spread, axes = np.linalg.svd(personas - centre, full_matrices=False)
    if len(spread) < 2 or spread[0] < 1e-9:
        return None

    trials = [_trials(subject, len(centre)) for subject in subjects]
    drawn = [_directions(each[: MOST_TRIALS // len(subjects)]) for each in trials]
    flat = (np.concatenate([personas, *drawn]) - centre) @ axes[:2].T
    # One scale for both axes, so that distances can be compared.
    size, extent = np.array([WIDTH, HEIGHT]), np.ptp(flat, axis=0)
    flat = (flat - flat.min(axis=0) - extent / 2) / max(extent / (size - 2 * _MARGIN)) + size / 2
    ends = np.cumsum([len(personas), *map(len, drawn)])
    spots, *clouds = np.split(flat.round().astype(int), ends[:-1])

    labels = _labels([subject.name for subject in subjects], spots)
    return Map(
        [
            Place(subject, x, y, cloud.tolist(), label)
            for subject, (x, y), cloud, label in zip(subjects, spots, clouds, labels, strict=True)
        ],
        variance=float(np.sum(spread[:2] ** 2) / np.sum(spread**2)),
        trials_drawn=sum(map(len, drawn)),
        trials=sum(map(len, trials)),
    )


def _trials(subject: Subject, width: int) -> np.ndarray:
    trials = subject.trial_embeddings
    if trials is None or not len(trials):
        return np.empty((0, width))
    return trials[np.isfinite(trials).all(axis=1)]


def _directions(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors, since the contrastive loss compares embeddings by angle."""
    vectors = vectors.astype(float)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def _labels(names: Sequence[str], spots: np.ndarray) -> list[Label | None]:
    """Each name that fits beside its spot without covering a marker or an earlier name."""
    centres, halves = spots.astype(float), np.full(spots.shape, 5.0)
    labels: list[Label | None] = []
    for name, spot in zip(names, spots, strict=True):
        text = name if len(name) <= _LONGEST_LABEL else f"{name[: _LONGEST_LABEL - 1]}…"
        half = np.multiply(_LETTER, (len(text), 1)) / 2
        for centre in spot + _SIDES * (half + 6):
            inside = (half <= centre).all() and (centre + half <= (WIDTH, HEIGHT)).all()
            if inside and not (abs(centres - centre) < halves + half).all(axis=1).any():
                centres, halves = np.vstack([centres, centre]), np.vstack([halves, half])
                labels.append(Label(text, round(centre[0]), round(centre[1])))
                break
        else:
            labels.append(None)
    return labels
