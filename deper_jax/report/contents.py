"""The people and the trials that a report on descriptions is made from."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

import numpy as np


@dataclasses.dataclass(frozen=True)
class ScoredTrial:
    """One scored trial.

    Attributes:
        image: The picture's file.
        name: The picture's name in the study.
        truncated: Whether the prediction stopped at the token limit.
        scores: bleu4, meteor, rouge_l, cider, oss, cls, nll and own_wins.
        trajectory: [n, 5]: x0, y0, x1, y1 as fractions, and seconds or NaN. n may be 0.
        reconstructed: [m, 4]: the boxes that the trajectory decoder gives.
        average: What the average persona wrote for this picture, where the method has one.
    """

    subject: str
    group: str
    image: Path
    name: str
    reference: str
    prediction: str
    truncated: bool
    scores: Mapping[str, float | None]
    trajectory: np.ndarray
    reconstructed: np.ndarray | None
    average: str | None = None


@dataclasses.dataclass(frozen=True)
class Subject:
    """One person.

    Attributes:
        enrolled_from: The number of trials that made the persona.
        embedding: [d]: the persona.
        trial_embeddings: [k, d]: the subject's test trials, each embedded alone.
    """

    name: str
    group: str
    enrolled_from: int
    embedding: np.ndarray | None
    trial_embeddings: np.ndarray | None
