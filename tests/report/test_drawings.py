import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.report import curves
from deper_jax.report.contents import Subject
from deper_jax.report.embedding_map import HEIGHT, WIDTH, embedding_map
from deper_jax.report.gallery import gallery
from deper_jax.report.trajectory_shapes import overlay
from tests.report.samples import description, subject


def log_of(losses):
    return [{"stage": "one", "step": n, "loss": loss} for n, loss in enumerate(losses, 1)]


@given(st.lists(st.floats(-1e6, 1e6, width=32), min_size=1, max_size=20))
def test_a_curve_stays_in_its_chart(losses):
    [chart] = curves.stages(log_of(losses))[0].charts
    for x, y in chart.lines["training"].points:
        assert curves.LEFT <= x <= curves.RIGHT
        assert curves.TOP <= y <= curves.BOTTOM
    assert len(chart.y_ticks) >= 2


def test_a_curve_meets_its_ticks():
    [chart] = curves.stages(log_of([4.0, 2.0]))[0].charts
    x, y = chart.x_ticks, chart.y_ticks
    assert chart.lines["training"].points == [(x["1"], y["4"]), (x["2"], y["2"])]
    assert y["4"] < y["2"]


def test_validation_shares_the_chart_and_the_last_best_is_marked():
    checks = [
        {"stage": "one", "step": step, "val_loss": loss, "best": best}
        for step, loss, best in [(1, 3.0, True), (2, 2.0, True), (3, 2.5, False)]
    ]
    [stage] = curves.stages([*log_of([3.0, 2.0, 1.0]), *checks])
    [chart] = stage.charts
    assert (stage.best, chart.best) == (2, chart.x_ticks["2"])
    assert (chart.lines["training"].last, chart.lines["validation"].last) == (1.0, 2.5)


def test_boxes_are_clipped_and_longer_looks_are_larger():
    shapes = overlay(np.array([[-1, 0, 0.5, 0.5, 0.1], [0.5, 0.5, 2, 1, 1.0]]), 400, 200)
    short, long = shapes.stops
    assert (short[:2], long[:2]) == ([100, 50], [300, 150])
    assert short[2] < long[2]


def test_similar_personas_lie_close_on_the_map():
    vectors = np.array([[1, 0, 0], [9, 1, 0], [0, 1, 0], [0, 0, 1]], float)
    places = embedding_map([Subject("p", "seen", 1, v, v[None]) for v in vectors]).places
    first, *others = (np.array([place.x, place.y]) for place in places)
    near, *far = (np.linalg.norm(first - other) for other in others)
    assert near < min(far) / 5
    assert all(place.trials == [[place.x, place.y]] for place in places)


def test_names_on_a_crowded_map_do_not_collide():
    places = embedding_map([subject(f"person {i:03}", seed=i) for i in range(108)]).places
    assert all(0 < place.x < WIDTH and 0 < place.y < HEIGHT for place in places)
    labels = [place.label for place in places if place.label]
    assert 5 < len(labels) < 108
    for a, b in itertools.combinations(labels, 2):
        assert abs(a.x - b.x) >= 60 or abs(a.y - b.y) >= 10


@pytest.mark.parametrize("subjects", [[], [subject()], [subject("p1"), subject("p2")]])
def test_no_map_without_two_different_personas(subjects):
    assert embedding_map(subjects) is None


def test_examples_hold_every_group_and_ignore_scores_and_order():
    def chosen(cider, step):
        trials = [
            description(
                Path(f"{i}.png"), group="seen" if i else "unseen", scores={"cider": cider(i)}
            )
            for i in range(100)
        ]
        return [picture.name for picture in gallery(trials[::step])]

    names = chosen(lambda i: i, 1)
    assert "0.png" in names
    assert names == chosen(lambda i: -i, -1)


def test_a_perfect_accuracy_tops_its_axis():
    log = [{"stage": "adapter", "step": step, "accuracy": 1.0} for step in (1, 2)]
    [chart] = curves.stages(log)[0].charts
    assert (chart.title, list(chart.y_ticks)[-1]) == ("Subject accuracy", "1")
