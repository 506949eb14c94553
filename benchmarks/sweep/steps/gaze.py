"""Kendall's τ between a pointer network's order and that in which people first fixated each label.

Each label stands for its largest box that anyone fixated in the image. PtrNet-order is given the
labels that a person fixated. PtrNet-GP selects among all of the image's, and then the rules and
the other viewers are scored on those alone.
"""

import collections
import csv
import statistics
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.sweep.samples import write_rows
from deper_jax.data.coco.photos import Regions
from deper_jax.gaze.decoding import predict_gaze
from deper_jax.gaze.examples import Indices
from deper_jax.gaze.features import View
from deper_jax.gaze.model import load_model
from deper_jax.gaze.rules import RULES, by_rule
from deper_jax.metrics.orders import kendall_tau
from deper_jax.storage.run import Run

# For each viewer, indices of the image's regions.
Looks = Mapping[str, Indices]


def read_looks(study: Path) -> dict[View, Looks]:
    by_image = collections.defaultdict(list)
    with (study / "boxes.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            by_image[row["image"]].append(row)
    found = {}
    for image, rows in by_image.items():
        boxes = np.array([[row[c] for c in ("x0", "y0", "x1", "y1")] for row in rows], np.float32)
        every = Regions(boxes, tuple(row["label"] for row in rows)).ranked([False] * len(rows))
        regions = every.take(range(len(set(every.labels))))
        looks = collections.defaultdict(list)
        for row in rows:
            looks[row["subject"]].append(regions.labels.index(row["label"]))
        view = View(study / "images" / image, image, regions)
        found[view] = {subject: tuple(dict.fromkeys(look)) for subject, look in looks.items()}
    return found


def rows_of(view: View, looks: Looks, predicted: Looks) -> Iterator[dict[str, Any]]:
    for subject, true in looks.items():
        chosen = predicted[subject]
        others = [[i for i in look if i in chosen] for s, look in looks.items() if s != subject]
        defined = [tau for look in others if (tau := kendall_tau(look, true)) is not None]
        taus = {rule: kendall_tau(by_rule(rule, view.regions, chosen), true) for rule in RULES}
        taus["network"] = kendall_tau(chosen, true)
        taus["people"] = statistics.fmean(defined) if defined else None
        for system, tau in taus.items():
            yield {"system": system, "image": view.id, "subject": subject, "kendall_tau": tau}


def score_gaze(out: Path, folder: Path, study: Path) -> None:
    run, found = Run.open(folder), read_looks(study)
    # Neither limit bears on a pointer network's weights, and no label may be cut.
    config, most = run.config, max(len(view.regions) for view in found)
    config.model.max_sequence = config.data.max_regions = config.data.candidates = most
    model, inputs = load_model(run, None, config.cache.disk_gb)

    def request(view: View, look: Indices) -> tuple[View, Indices]:
        return view, () if config["pointer"] == "gp" else tuple(sorted(look))

    requests = list({request(v, look): 0 for v, looks in found.items() for look in looks.values()})
    said = dict(zip(requests, predict_gaze(model, inputs, requests), strict=True))
    rows = []
    for view, looks in found.items():
        rows += rows_of(view, looks, {s: said[request(view, look)] for s, look in looks.items()})
    write_rows(out, rows)


if __name__ == "__main__":
    score_gaze(*map(Path, sys.argv[1:]))
