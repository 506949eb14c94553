"""The scores of each of an evaluation's predictions."""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.sweep.samples import write_rows
from deper_jax.metrics.cider import Cider
from deper_jax.metrics.predictions import read_predictions
from deper_jax.metrics.scorer import Row, Scorer
from deper_jax.metrics.toolkit import Toolkit
from deper_jax.report.glossary import groups_of, is_empty


def rows_of_people(rows: Sequence[Row], group: str, scorer: Scorer) -> Iterator[dict[str, Any]]:
    for row, scores in zip(rows, scorer.per_row(rows), strict=True):
        trial = {"group": group, "image": row.image, "scene": row.scene, "subject": row.subject}
        yield trial | scores | dict(row.values)


def _rows_of_photos(rows: Sequence[Row]) -> Iterator[dict[str, Any]]:
    """CIDEr alone, which spares the wait for METEOR and spaCy."""
    tokens = Toolkit("").tokenize(text for r in rows for text in (r.prediction, *r.references))
    pairs = [(tokens[r.prediction], tuple(tokens[text] for text in r.references)) for r in rows]
    documents = {row.image: references for row, (_, references) in zip(rows, pairs, strict=True)}
    for row, cider in zip(
        rows, Cider(list(documents.values())).statistics(pairs).per_row(), strict=True
    ):
        yield {"group": "test", "image": row.image, "cider": cider}


def score_rows(out: Path, run: Path) -> None:
    groups = groups_of(json.loads((run / "metrics.json").read_text()))
    predictions, rows = run / "predictions.jsonl", []
    with Scorer(
        language=json.loads((run / "config.json").read_text())["evaluation"]["language"]
    ) as scorer:
        for name in (name for name, group in groups.items() if not is_empty(group)):
            if name == "test":
                rows += _rows_of_photos(read_predictions(predictions))
            else:
                rows += rows_of_people(read_predictions(predictions, group=name), name, scorer)
    write_rows(out, rows)


if __name__ == "__main__":
    score_rows(*map(Path, sys.argv[1:]))
