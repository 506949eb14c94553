"""A second run into one study adds to it, and never loses what is there."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.study import prepare_eye_tracker
from tests.released.archives import unpack

FIT = "--screen 1920x1080 --placement fit"
HEADER = "subject,image,x,y,start,duration\n"
FIRST = HEADER + "1,a,600,270,0,200\n1,a,960,540,300,200\n1,a,10,540,600,200\n"
SECOND = HEADER + "12,a,1320,810,0,150\n"
BOTH = {
    ("1", "a.png"): [[0.25, 0.25, 0, 0.2], [0.5, 0.5, 0.3, 0.2]],
    ("12", "a.png"): [[0.75, 0.75, 0, 0.15]],
}


def say(*rows, header="subject,image,description"):
    Path("said.csv").write_text("\n".join([header, *rows, ""]))


def contents():
    return {path.name: path.read_bytes() for path in Path("out").glob("*.*")}


@pytest.mark.parametrize("name", ["export.csv", "second.csv"])
@pytest.mark.parametrize("own_table", [False, True])
def test_the_next_participant_is_added(lab, name, own_table):
    if own_table:
        say("1,a,One.")
    lab(FIRST)
    if own_table:
        say("12,a,Three.")
    assert lab(SECOND, name=name) == BOTH
    assert lab.faults == [(4, "fixation off the image")]
    before = contents()
    assert b"1 of 4 fixations fell off" in before["overlays.html"]
    assert lab(SECOND, name=name) == BOTH and contents() == before


def test_an_export_may_grow(lab):
    lab(FIRST)
    assert lab(FIRST + SECOND.removeprefix(HEADER)) == BOTH
    assert lab.faults == [(4, "fixation off the image")]


def test_a_source_corrects_what_it_gave(lab):
    lab(FIRST, "--screen 1920x1080 --placement stretch")
    lab(SECOND, name="second.csv")
    say("1,a,Mended.")
    assert lab(FIRST) == BOTH
    assert b"Mended." in contents()["descriptions.csv"]
    assert b"stretch" not in contents()["overlays.html"]


def test_an_id_in_another_case_is_the_same_person(lab):
    say("ann,a,One.")
    lab(HEADER + "ann,a,600,270,0,200\n")
    say("ANN,set/b,Two.")
    assert list(lab(HEADER + "ANN,b,960,540,0,200\n")) == [("ann", "a.png"), ("ann", "set/b.jpg")]


def test_what_would_be_lost_stops_it(lab):
    lab("x,y,duration\n600,270,200\n", FIT + " --subject 1 --image a")
    before = contents()

    def refusal(text, options="", name="second.csv"):
        assert lab.run(text, f"{FIT} {options}", name) == 2 and contents() == before
        return lab.err

    assert "other fixations of 1 on a.png" in refusal(FIRST)
    assert "as the gaze of 1" in refusal(None, "--subject 12 --image a", "export.csv")
    Path("other.csv").write_text("subject,image,description\n1,a,Other words.\n")
    assert "gives 1 another description" in refusal(SECOND, "--descriptions other.csv")
    shutil.copytree("images", "others")
    Image.new("RGB", (8, 6)).save("others/a.png")
    assert "has another picture as a.png" in refusal(SECOND, "--images others")
    Path("others/a.png").unlink()
    assert "lacks a.png" in refusal(SECOND, "--images others")
    say("12,a,Three.,train", header="subject,image,description,split")
    assert "column of splits" in refusal(SECOND)


def test_a_study_of_0_3_0_is_added_to(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("0.3.0", tmp_path))
    options = {"images": "exports/images", "screen": (1920, 1080), "placement": "stretch"}
    say("p03,scene02.png,a house")
    Path("new.csv").write_text(HEADER + "p01,scene01.png,192,108,0,200\n")
    with pytest.raises(DeperError, match="other fixations of p01"):
        prepare_eye_tracker("new.csv", "prepared", descriptions="said.csv", **options)
    Path("new.csv").write_text(HEADER + "p03,scene02.png,192,108,0,200\n")
    added, _ = prepare_eye_tracker("new.csv", "prepared", descriptions="said.csv", **options)
    again, _ = prepare_eye_tracker(
        "exports/gaze.csv", "prepared", descriptions="exports/said.csv", **options
    )

    stored = json.loads(Path("released.json").read_text())["prepared"]
    new = {"subject": "p03", "image": "scene02.png", "description": "a house"}
    stored.append(new | {"fixations": [[0.1, 0.1, 0, 0.2]]})
    for study in (added, again):
        for trial, old in zip(study.trials, stored, strict=True):
            assert (trial.subject, trial.name, trial.description) == tuple(old[key] for key in new)
            np.testing.assert_allclose(trial.fixations, old["fixations"], atol=1e-6)
        assert [(row.file, row.row) for row in study.excluded] == [("exports/gaze.csv", 6)]
