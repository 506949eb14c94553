import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.prepare.corpora.traces import trace_boxes

NONE = [np.nan] * 5
positions = st.integers(-10, 110).map(lambda hundredths: hundredths / 100)
times = st.integers(0, 40).map(lambda eighths: eighths / 8)
nouns = st.lists(st.tuples(times, times).map(sorted), min_size=1, max_size=4)


@st.composite
def traces(draw):
    """Segments that follow one another in time. Some are empty."""
    samples = sorted(draw(st.lists(st.tuples(positions, positions, times))), key=lambda s: s[2])
    cuts = sorted(draw(st.lists(st.integers(0, len(samples)), max_size=3)))
    return [samples[a:b] for a, b in itertools.pairwise([0, *cuts, len(samples)])]


def boxes(segments, spoken):
    return trace_boxes([np.reshape(s, (-1, 3)) for s in segments], np.reshape(spoken, (-1, 2)))


def test_cases_worked_by_hand():
    first = [(0.9, 0.9, 0.5), (0.2, 0.5, 1), (0.4, 0.3, 1.5), (-0.05, 0.4, 2)]
    still = [(0.7, 0.8, 5), (0.7, 0.8, 5.5), (0.7, 0.8, 6)]
    cases = {
        (0.75, 1.5): [0.2, 0.3, 0.4, 0.5, 0.75],
        (3, 4): NONE,  # In the gap.
        (1.75, 5.25): [0, 0.4, 0.7, 0.8, 0.5],  # Across the gap, whose three seconds do not count.
        (5, 7): [0.7, 0.8, 0.7, 0.8, 1],
        (1, 1): [0.2, 0.5, 0.2, 0.5, 0],
        (1.2, 1.2): NONE,
    }
    np.testing.assert_array_equal(boxes([first, still], list(cases)), list(cases.values()))
    np.testing.assert_array_equal(boxes([[]], [(0, 1)]), [NONE])


@given(traces(), nouns)
def test_a_box_is_the_smallest_over_the_samples_of_its_noun(segments, spoken):
    for box, (start, end) in zip(boxes(segments, spoken), spoken, strict=True):
        during = [s for segment in segments for s in segment if start <= s[2] <= end]
        if not during:
            assert np.isnan(box).all()
            continue
        xs, ys = ([min(1, max(0, s[axis])) for s in during] for axis in (0, 1))
        assert box[:4].tolist() == [min(xs), min(ys), max(xs), max(ys)]
        gaps = [(a[-1][2], b[0][2]) for a, b in itertools.pairwise(filter(None, segments))]
        unrecorded = sum(max(0, min(end, b) - max(start, a)) for a, b in gaps)
        assert during[-1][2] - during[0][2] - unrecorded <= box[4] <= end - start - unrecorded


@given(traces(), nouns, st.randoms())
def test_neither_the_order_of_samples_nor_the_clock_matters(segments, spoken, chance):
    later = [chance.sample([(x, y, t + 64) for x, y, t in s], len(s)) for s in segments[::-1]]
    np.testing.assert_array_equal(boxes(later, np.add(spoken, 64)), boxes(segments, spoken))
