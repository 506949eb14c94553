import random

import numpy as np
import pytest

from deper_jax.errors import DeperError

TRIALS = [(subject, image) for subject in ("p01", "p02", "p03") for image in "abc"]
SAID = "subject,image,description\n" + "".join(f"{s},{i},A cat.\n" for s, i in TRIALS)
POINTS = [(0.2, 0.3), (0.7, 0.2), (0.3, 0.8), (0.6, 0.7)]
GAZE = [(s, i, x, y, n / 2, 0.4) for s, i in TRIALS for n, (x, y) in enumerate(POINTS)]


def csv(header, rows):
    return f"subject,image,{header}\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def fixations(rows):
    return csv("x,y,start,duration", rows)


def boxes(scans, durations=None):
    """Each scan is a subject, an image and a letter for each box, in viewing order."""
    rows = [
        (subject, image, left, 0, left + 0.1, 1, durations[box] if durations else "")
        for subject, image, scan in map(str.split, scans)
        for box in scan
        for left in ["ABCDEF".index(box) / 10]
    ]
    return csv("x0,y0,x1,y1,duration", rows)


def arrays(study):
    return [trial.fixations.tolist() for trial in study.trials]


def test_case_order_and_repeats_change_nothing(load):
    rows = [*GAZE, ("p01", "a", 0.1, 0.1, 9, 0), ("p01", "a", 0.9, 0.1, 9, 0)]
    clean = load(SAID, fixations=fixations(rows))
    for seed in range(4):
        messy = random.Random(seed).sample([(s.upper(), *rest) for s, *rest in rows] * 2, 76)
        study = load(SAID, fixations=fixations(messy))
        assert arrays(study) == arrays(clean)
        assert [each.reason for each in study.excluded] == ["repeated fixation"] * 38


def test_an_id_that_fits_two_subjects_is_refused(load):
    said = "subject,image,description\nAnn,a,x\nann,a,x\n"
    study = load(said, fixations=fixations([("ann", "a", 0.5, 0.5, 0, 1)]))
    assert [trial.has_attention for trial in study.trials] == [False, True]
    with pytest.raises(DeperError, match="row 2: 'ANN' may be 'Ann' or 'ann'"):
        load(said, fixations=fixations([("ANN", "a", 0.5, 0.5, 0, 1)]))


@pytest.mark.parametrize("who", [("p02",), ("p01", "p02", "p03")])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda s, i, x, y, t, d: (s, i, x - 0.5, y - 0.5, t, d), "origin is probably its centre"),
        (lambda s, i, x, y, t, d: (s, i, x * 2, y * 2, t, d), "wrong size"),
        (lambda s, i, x, y, t, d: (s, i, x * 800, y * 600, t, d), "pixels"),
        (lambda s, i, x, y, t, d: (s, i, x, y, "", d), "empty cells"),
        (lambda s, i, x, y, t, d: (s, i, x, y, t, -d), "durations are negative"),
        (lambda s, i, x, y, t, d: (s.replace("0", ""), i, x, y, t, d), r"'p(\d)' has.*'p0\1'"),
        (lambda s, i, x, y, t, d: (s, f"{i}.bmp", x, y, t, d), "name no image"),
    ],
)
def test_losing_most_of_the_gaze_stops_with_the_cause(load, who, spoil, cause):
    rows = [spoil(*row) if row[0] in who else row for row in GAZE]
    with pytest.raises(DeperError, match=rf"fixations\.csv, row \d+: .*{cause}"):
        load(SAID, fixations=fixations(rows))


def test_a_central_origin_is_refused_where_gaze_leans_to_one_side(load):
    rows = [(s, i, x - 0.25, y / 2 - 0.05, t, d) for s, i, x, y, t, d in GAZE]
    with pytest.raises(DeperError, match=r"row 2: .*origin is probably its centre"):
        load(SAID, fixations=fixations(rows))
    wide = [(s, i, x - 0.25, y, t, d) for s, i, x, y, t, d in GAZE]
    assert len(load(SAID, fixations=fixations(wide)).excluded) == 9


def test_boxes_around_the_centre_are_refused_and_not_clipped(load):
    with pytest.raises(DeperError, match="origin is probably its centre"):
        load(SAID, boxes=csv("x0,y0,x1,y1", [(*t, -0.09, 0.1, 0.05, 0.3) for t in TRIALS]))


def test_gaze_that_nobody_described_is_only_excluded(load):
    study = load("subject,image,description\np01,a,A cat.\n", fixations=fixations(GAZE))
    assert (len(study.trials[0].fixations), len(study.excluded)) == (4, 32)


@pytest.mark.parametrize(
    ("again", "starts", "duration"),
    [
        ("", (0.1, 0.6), 0.3),
        ("p01,a,Again.\n", (0.41, 0.91), 0.05),
        ("p01,a,Again.\n", (300, 300.5), 0.3),
    ],
)
def test_two_showings_are_not_mixed(load, again, starts, duration):
    second = [("p01", "a", 0.5, 0.5, start, duration) for start in starts]
    with pytest.raises(DeperError, match=r"'p01' seems to have seen a\.png twice"):
        load(SAID + again, fixations=fixations(GAZE + second))
    assert len(load(SAID + again, fixations=fixations(GAZE)).trials) == 9


def test_a_pause_is_a_second_showing_only_if_another_trial_began_in_it(load):
    late = [("p01", "a", 0.5, 0.5, 500, 0.3)]
    assert len(load(SAID, fixations=fixations(GAZE + late)).trials[0].fixations) == 5
    session = [(s, i, x, y, t + 100 * "abc".index(i), d) for s, i, x, y, t, d in GAZE]
    with pytest.raises(DeperError, match=r"row 38: .*'p01' seems to have seen a\.png twice"):
        load(SAID, fixations=fixations(session + late))
    paused = [("p01", "a", 0.5, 0.5, 50, 0.3), ("p02", "c", 0.5, 0.5, 500, 0.3)]
    assert not load(SAID, fixations=fixations(session + paused)).excluded


def test_two_showings_by_their_numbers_or_their_boxes(load):
    rows = [("p01", "a", 0.5, 0.5, start, 0.2, trial) for start, trial in ((0, 1), (9, 7))]
    with pytest.raises(DeperError, match=r"row 3: .*another trial or session number than row 2"):
        load(SAID, fixations=csv("x,y,start,duration,Trial", rows))
    with pytest.raises(DeperError, match=r"row 5: .*second run of boxes"):
        load(SAID + "p01,a,Again.\n", folder="b", boxes=boxes(["p01 a AB", "p01 b A", "p01 a C"]))


REAL = ["p01 a ABAB", "p01 b ABCA", "p02 a AA", "p02 b CBC", "p03 a ABCDE"]


@pytest.mark.parametrize(
    "scans",
    [
        REAL,
        REAL * 2,
        REAL * 3,
        sorted(REAL * 2),
        sorted(REAL + REAL[:2]),
        [*REAL, REAL[0]],
        [*REAL, "p01 b BCA"],
        [*REAL, REAL[-1]],
        [scan[:6] + "".join(2 * box for box in scan[6:]) for scan in REAL],
    ],
)
def test_pasted_boxes_count_once_and_real_returns_stay(load, scans):
    study = load(SAID, boxes=boxes(scans))
    found = ["".join("ABCDEF"[round(x * 10)] for x in t.boxes[:, 0]) for t in study.trials]
    assert [scan for scan in found if scan] == [scan[6:] for scan in REAL]
    assert len(study.excluded) == sum(len(scan[6:]) for scan in scans) - 18
    assert {each.reason for each in study.excluded} <= {"repeated box"}


def test_repeated_durations_tell_a_paste_from_a_return(load):
    assert len(load(SAID, boxes=boxes(["p01 a ABAB"])).trials[0].boxes) == 4
    study = load(SAID, boxes=boxes(["p01 a ABAB"], {"A": 0.2, "B": 0.7}))
    np.testing.assert_allclose(study.trials[0].boxes[:, 4], [0.2, 0.7])
