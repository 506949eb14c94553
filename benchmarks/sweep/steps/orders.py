"""Each test caption's sequence, against a pointer network's and against each rule's."""

import sys
from pathlib import Path

from benchmarks.sweep.samples import write_rows
from deper_jax.gaze.dataset import CocoDataset
from deper_jax.gaze.model import load_model
from deper_jax.gaze.predictions import orderings, predict
from deper_jax.gaze.rules import RULES
from deper_jax.metrics.orders import Ordering, statistics
from deper_jax.storage.run import Run


def score_orders(out: Path, folder: Path) -> None:
    run = Run.open(folder)
    data = CocoDataset.load(run.config)
    model, inputs = load_model(run, data.file, run.config.cache.disk_gb)
    photos = [photo for photo in data.folder.photos if photo.split == "test"]
    trials = predict(model, inputs, data.examples(photos, inputs.extractor))
    write_rows(
        out,
        (
            _row(rule or "network", each)
            for rule in (None, *RULES)
            for each in orderings(trials, rule)
        ),
    )


def _row(system: str, ordering: Ordering) -> dict[str, object]:
    """Accuracy counts regions and not captions, so it is kept as a ratio."""
    return {"system": system, "image": ordering.image} | {
        score: each.terms[0].tolist() for score, each in statistics([ordering]).items()
    }


if __name__ == "__main__":
    score_orders(*map(Path, sys.argv[1:]))
