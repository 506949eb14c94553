"""Which fixations count as looks at a picture: not those on a cross, nor on a second showing."""

import pytest

FIT = "--screen 1920x1080 --placement fit"


def asc(before, onset, offset):
    """A recording with two fixations on the picture, and one each before and after it."""
    lines = ["MSG 1 TRIALID 1", "START 100", *(f"MSG 110 {text}" for text in before)]
    lines += ["EFIX R 200 0 700 960 540 9", *(f"MSG 990 -10 {text}" for text in onset)]
    lines += ["EFIX R 1050 0 200 600 270 9", "EFIX R 1300 0 250 1320 810 9"]
    lines += [*(f"MSG 2000 {text}" for text in offset), "EFIX R 2100 0 300 960 540 9", "END 3000"]
    return "\n".join([*lines, "MSG 3001 !V TRIAL_VAR image a.png", ""])


ON_PICTURE = {("1", "a.png"): [[0.25, 0.25, 0.05, 0.2], [0.75, 0.75, 0.3, 0.25]]}
DRAW = "!V DRAW_LIST graphics/1.vcl"


@pytest.mark.parametrize(
    "messages",
    [
        ([], ["SYNCTIME"], ["blank_screen"]),
        (["SYNCTIME"], ["imageOnset"], ["stimulus_offset"]),
        (["!V IMGLOAD FILL a.png", "DISPLAY_CROSS"], ["SYNCTIME"], ["DISPLAY OFF"]),
        (["first", DRAW], ["Target_display", DRAW], ["End_trial_display"]),
        (["fixation_cross", DRAW], ["beach", DRAW], ["mask", DRAW]),
        ([], ["!V IMGLOAD FILL a.png"], ["BLANK_SCREEN"]),
    ],
)
def test_messages_bound_the_picture(lab, messages):
    assert lab(asc(*messages), name="1.asc") == ON_PICTURE
    assert [reason for _, reason in lab.faults] == ["no picture was being shown"] * 2


@pytest.mark.parametrize(
    ("messages", "asked_for"),
    [
        ((["one", DRAW], ["two", DRAW], ["three", DRAW]), "--onset-message"),
        ((["cross"], ["two"], ["three"]), "--onset-message"),
        (([], ["two", "SYNCTIME"], ["three", DRAW]), "--offset-message"),
    ],
)
def test_unclear_messages_are_asked_for(lab, messages, asked_for):
    assert lab.run(asc(*messages), name="1.asc") == 2
    assert asked_for in lab.err and "two" in lab.err
    assert lab.run(None, FIT + " --onset-message too", name="1.asc") == 2
    assert "has no message 'too'" in lab.err
    options = FIT + " --onset-message two --offset-message three"
    assert lab(None, options, name="1.asc") == ON_PICTURE
    whole = lab(None, FIT + " --onset-message START --offset-message END", name="1.asc")
    assert [row[2] for row in whole["1", "a.png"]] == [0.1, 0.95, 1.2, 2]


def table(*looks):
    """Each look is a picture and a start in milliseconds, and has a position of its own."""
    rows = [
        f"1,{image},{384 + 144 * n},540,{start},200\n" for n, (image, start) in enumerate(looks)
    ]
    return "subject,image,x,y,start,duration\n" + "".join(rows)


@pytest.mark.parametrize(
    "looks",
    [
        [("a", 0), ("a", 300), ("a", 20), ("a", 350)],
        [("a", 0), ("a", 600), ("b", 0), ("a", 300), ("a", 900)],
        [("a", 0), ("a", 300), ("b", 2000), ("a", 4000), ("a", 4300)],
        [("a", 0), ("a", 300), ("a", 90000), ("a", 90300)],
    ],
    ids=["the clock restarts", "after another", "on one clock", "after a pause"],
)
def test_a_second_showing_is_kept_apart(lab, looks):
    assert [row[0] for row in lab(table(*looks))["1", "a.png"]] == [0.1, 0.2]
    assert [reason for _, reason in lab.faults] == ["repeated showing"] * 2


def test_a_second_showing_without_times_is_kept_apart(lab):
    rows = [f"1,{image},{384 + 144 * n},540,200\n" for n, image in enumerate("aabbaa")]
    found = lab("subject,image,x,y,duration\n" + "".join(rows))
    assert [row[0] for row in found["1", "a.png"]] == [0.1, 0.2]


def test_showings_that_were_sorted_together_are_refused(lab):
    assert lab.run(table(("a", 0), ("a", 20), ("a", 300), ("a", 350))) == 2
    assert "--columns trial=NAME" in lab.err


@pytest.mark.parametrize("order", [(0, 2, 1, 3, 4, 5), (5, 4, 3, 2, 1, 0), (0, 3, 1, 4, 2, 5)])
def test_rows_out_of_order_are_one_showing(lab, order):
    looks = [(image, start) for image in "ab" for start in (0, 300, 600)]
    header, *rows = table(*looks).splitlines()
    found = lab("\n".join([header, *(rows[i] for i in order)]))
    assert [row[0] for row in found["1", "a.png"]] == [0.1, 0.2, 0.3] and not lab.faults
