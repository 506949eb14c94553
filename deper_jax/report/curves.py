"""Training curves: a chart for each logged term of each stage."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

MOST_POINTS = 150
LEFT, RIGHT, TOP, BOTTOM = 46, 290, 8, 138  # The plot's edges, in a chart of 300 × 160.

_NOT_TERMS = (
    "stage",
    "step",
    "seconds",
    "best",
    "examples_per_second",
    "input_wait",
    "utilisation",
)
_TITLES = {
    "loss": "Total loss",
    "loss_des": "Description loss",
    "loss_cls": "Subject loss",
    "loss_con": "Contrastive loss",
    "loss_traj": "Trajectory loss",
    "accuracy": "Subject accuracy",
    "confusion": "Probability given to wrong subjects",
    "cider_d": "CIDEr-D of greedy captions",
    "grad_norm": "Gradient norm",
    "weight_norm": "Weight norm",
}

Series = dict[int, float]  # By step, so a step repeated after a resume counts once.


class Curve(NamedTuple):
    points: list[tuple[float, float]]
    first: float
    last: float


class Chart(NamedTuple):
    title: str
    lines: dict[str, Curve]  # "training", "validation" or both
    x_ticks: dict[str, float]  # A label, and where it goes.
    y_ticks: dict[str, float]
    best: float | None


class StageCharts(NamedTuple):
    name: str
    steps: int
    best: int | None
    averaged: bool
    charts: list[Chart]


def stages(log: Sequence[Mapping[str, Any]]) -> list[StageCharts]:
    terms: dict[str, dict[str, dict[str, Series]]] = defaultdict(lambda: defaultdict(dict))
    best = {}
    for line in log:
        stage, step = line["stage"], line["step"]
        if line.get("best"):
            best[stage] = step
        for key, value in line.items():
            if key not in _NOT_TERMS and isinstance(value, int | float) and math.isfinite(value):
                kind = "validation" if key.startswith("val_") else "training"
                terms[stage][key.removeprefix("val_")].setdefault(kind, {})[step] = value
    return [_stage(name, terms[name], best.get(name)) for name in terms]


def _stage(name: str, terms: Mapping[str, dict[str, Series]], best: int | None) -> StageCharts:
    every = [series for kinds in terms.values() for series in kinds.values()]
    steps = max(map(max, every))
    order = sorted(terms, key=lambda term: (term != "loss", not term.startswith("loss")))
    charts = [_chart(_TITLES.get(term, term), terms[term], steps, best) for term in order]
    return StageCharts(name, steps, best, max(map(len, every)) > MOST_POINTS, charts)


def _chart(title: str, kinds: Mapping[str, Series], steps: int, best: int | None) -> Chart:
    curves = {kind: _thinned(kinds[kind]) for kind in sorted(kinds)}
    values = np.concatenate([curve[:, 1] for curve in curves.values()])
    low, high = float(values.min()), float(values.max())
    if math.isclose(low, high, rel_tol=1e-4):
        low, high = min(0, low), max(0, high) or 1
    unit = _round_unit((high - low) / 4)
    levels = [unit * i for i in range(math.floor(low / unit), math.ceil(high / unit) + 1)]

    def x(step: float) -> float:
        return round(float(np.interp(step, (0, max(steps, 1)), (LEFT, RIGHT))), 1)

    def y(value: float) -> float:
        return round(float(np.interp(value, (levels[0], levels[-1]), (BOTTOM, TOP))), 1)

    return Chart(
        title,
        {
            kind: Curve([(x(step), y(value)) for step, value in curve], *curve[[0, -1], 1])
            for kind, curve in curves.items()
        },
        {_short(step): x(step) for step in range(0, steps + 1, int(_round_unit(steps / 5 + 0.6)))},
        {_short(level): y(level) for level in levels},
        None if best is None else x(best),
    )


def _thinned(series: Series) -> np.ndarray:
    """[point, (step, value)], each the mean of some consecutive steps."""
    parts = np.array_split(np.array(sorted(series.items())), min(len(series), MOST_POINTS))
    return np.array([part.mean(axis=0) for part in parts])


def _round_unit(least: float) -> float:
    """The next of 1, 2, 5, 10, 20 and so on, at any scale."""
    power = 10 ** math.floor(math.log10(least))
    return next((power * factor for factor in (1, 2, 5) if power * factor >= least), power * 10)


def _short(number: float) -> str:
    if abs(number) >= 10_000:
        return f"{number / 1e6:g}M" if abs(number) >= 1e6 else f"{number / 1000:g}k"
    return f"{number:g}"
