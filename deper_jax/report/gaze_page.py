"""Writes report.html for a run of the gazing-pattern paper."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deper_jax.data.files import digest, write_atomically
from deper_jax.data.images import ImageError, open_image
from deper_jax.metrics import orders
from deper_jax.report import curves, gallery
from deper_jax.report.caveats import caveats, upper_bounds
from deper_jax.report.page import templates
from deper_jax.report.results import variant
from deper_jax.report.trajectory_shapes import Overlay, overlay

_MOST_SAMPLES = 24
_RULES = {"largest_first": "Largest first", "person_first": "Person first, then largest"}
_OF_PEOPLE = ("cls", "cls_chance")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sample:
    """One prediction. `references` pair each true caption with the labels of its sequence.

    `round` is the place of the one whose regions the prediction was given, if any.
    """

    image: Path | None
    name: str
    boxes: np.ndarray
    labels: Sequence[str]
    caption: str | None
    references: Sequence[tuple[str, str]]
    round: int | None


class _Card(NamedTuple):
    sample: Sample
    height: int
    jpeg: str | None
    shapes: Overlay | None


def write_gaze_report(
    path: Path,
    title: str,
    config: Mapping[str, Any],
    metrics: Mapping[str, Any],
    log: Sequence[Mapping[str, Any]],
    samples: Sequence[Sample],
) -> None:
    group = metrics["test"]
    firsts = {sample.name: sample for sample in reversed(samples)}
    captions = _caption_scores(group) if config["captioner"] != "none" else None
    html = (
        templates()
        .get_template("gaze.html")
        .render(
            contents={"title": title, "config": config, "metrics": metrics},
            variant=variant(config),
            group=group,
            groups={"test": captions} if captions else {},
            rules={_RULES[name]: scores for name, scores in group.get("rules", {}).items()},
            caveats=[*caveats(metrics["settings"]), *upper_bounds(config)],
            stages=curves.stages(log),
            cards=[_card(firsts[name]) for name in sorted(firsts, key=digest)[:_MOST_SAMPLES]],
            cut_short=group["counts"].get("truncated"),
        )
    )
    write_atomically(path, html.encode(errors="replace"))


def _caption_scores(group: Mapping[str, Any]) -> dict[str, Any]:
    hidden = (*_OF_PEOPLE, *orders.SCORES)
    reasons = {key: reason for key, reason in group["reasons"].items() if key not in hidden}
    return {key: value for key, value in group.items() if key not in hidden} | {"reasons": reasons}


def _card(sample: Sample) -> _Card:
    height, jpeg = gallery.WIDTH * 3 // 4, None
    try:
        if sample.image:
            height, jpeg = gallery.thumbnail(open_image(sample.image))
    except ImageError:
        pass  # A run on a feature file never opened it. The card says that there is no picture.
    return _Card(sample, height, jpeg, overlay(sample.boxes, gallery.WIDTH, height))
