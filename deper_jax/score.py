"""Scores a file of predictions, ours or anyone's."""

import os
from pathlib import Path
from typing import Any

from deper_jax.data.text.pipelines import ENGLISH
from deper_jax.metrics.predictions import read_predictions
from deper_jax.metrics.scorer import Row, Scorer


def score(
    predictions: str | os.PathLike[str],
    references: str | os.PathLike[str] | None = None,
    *,
    cls: str = "paper",
    against: str | os.PathLike[str] | None = None,
    group: str | None = None,
    language: str | os.PathLike[str] = ENGLISH,
    subset: bool = False,
) -> dict[str, Any]:
    """Returns the scores with their `intervals`, `reasons`, `counts` and `settings`.

    Args:
        predictions: JSON lines, a table, a COCO result file, or a JSON map from id to caption.
        references: A file of references, used in place of any in `predictions`.
        cls: "paper", or "released" for the CLS of the authors' code.
        against: Another system's predictions. The paired test is returned as `comparison`.
        group: Score only the rows of this group, such as "seen".
        language: The name or folder of the spaCy pipeline that finds nouns for OSS.
        subset: Allow references that have no prediction.
    """

    def read(path: str | os.PathLike[str]) -> list[Row]:
        filed = None if references is None else Path(references)
        return read_predictions(Path(path), filed, group=group, subset=subset)

    rows = read(predictions)
    with Scorer(cls=cls, language=language) as scorer:
        # First, so that files which do not pair up are refused at once.
        paired = {} if against is None else {"comparison": scorer.compare(rows, read(against))}
        return scorer.score(rows) | {"settings": scorer.settings(rows)} | paired
