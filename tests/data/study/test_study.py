import collections

import numpy as np
import openpyxl
import pytest
from PIL import Image

from deper_jax.data.study.exclusions import log_exclusions
from deper_jax.data.study.study import Study
from deper_jax.errors import DeperError

HEADER = "subject,image,description\n"
TWO = HEADER + "p,a.png,A cat.\nq,a.png,A dog.\n"
FIXATIONS = "subject,image,x,y,start,duration\n"
BOXES = "subject,image,x0,y0,x1,y1,duration\n"


def faults(study):
    return [(exclusion.row, exclusion.reason.partition(":")[0]) for exclusion in study.excluded]


def test_trials_keep_their_order_and_text(load):
    study = load(HEADER + "NA,b.png, Two  <b>cats</b> \n007,a.png,NA\nNA,a.png,=1+1\n")
    assert [(t.subject, t.name, t.description, t.split, t.scene) for t in study.trials] == [
        ("NA", "b.png", "Two  <b>cats</b>", None, "b.png"),
        ("007", "a.png", "NA", None, "a.png"),
        ("NA", "a.png", "=1+1", None, "a.png"),
    ]
    assert study.subjects == ("007", "NA")
    assert study.trials_of("NA") == study.trials[::2]
    with pytest.raises(DeperError, match="Did you mean '007'"):
        study.trials_of("07")


def test_faulty_rows_are_each_excluded_once(load, tmp_path, caplog):
    load(TWO)
    (tmp_path / "study/images/bad.png").write_text("no picture")
    Image.new("RGB", (1, 1)).save(outside := tmp_path / "study/outside.png")
    rows = {
        "p,b.png, ": "blank description",
        ",b.png,text": "blank subject",
        "p,,text": "blank image name",
        "p,absent.png,text": "image not found under images/",
        "p,bad.png,text": "image cannot be read",
        "p,../outside.png,text": "image path leads outside images/",
        "p,..\\outside.png,text": "image path leads outside images/",
        f"p,{outside},text": "image path leads outside images/",
        "p,A,again": "repeated trial",
        "p,c.png," + "a" * 20_001: "description too long",
        "p,c.p": "last line is cut off",
    }
    study = load(TWO + "\n".join(rows))
    assert [trial.description for trial in study.trials] == ["A cat.", "A dog."]
    assert faults(study) == list(enumerate(rows.values(), 4))
    assert not caplog.text
    log_exclusions(study.excluded)
    assert "descriptions.csv, row 9 and 2 more: image path leads outside" in caplog.text
    assert "row 7: image not found under images/: absent.png" in caplog.text


@pytest.mark.parametrize(("column", "whole"), [("split", "train"), ("scene", "12")])
def test_a_cut_inside_a_known_value_is_noticed(load, column, whole):
    study = load(f"subject,image,description,{column}\np,a,x,{whole}\nq,a,x,{whole[:-1]}")
    assert faults(study) == [(3, "last line is cut off")]


def test_names_are_joined_where_one_file_matches(load):
    written = ["IMG1.JPG", "img1", "Set\\caf\u00e9", "./twin.png", "twin", "img1.png"]
    study = load(
        HEADER + "".join(f"p{i},{name},text\n" for i, name in enumerate(written)),
        images=["img1.jpg", "set/cafe\u0301.png", "twin.png", "twin.jpg"],
        fixations=FIXATIONS + "p0,Img1,0.5,0.5,0,0.2\n",
    )
    names = ["img1.jpg", "img1.jpg", "set/cafe\u0301.png", "twin.png"]
    assert [trial.name for trial in study.trials] == names
    assert study.trials[0].has_attention
    assert faults(study) == [(6, "ambiguous image name"), (7, "image not found under images/")]


def test_images_may_be_linked(load, tmp_path):
    corpus = load(TWO, folder="corpus").path / "images"
    (tmp_path / "study").mkdir()
    (tmp_path / "study/images").symlink_to(corpus)
    (corpus / "link.png").symlink_to(corpus / "a.png")
    (corpus / "broken.png").symlink_to(corpus / "gone.png")
    study = load(TWO + "p,link,text\np,broken,text\n", images=())
    assert (len(study.trials), faults(study)) == (3, [(5, "image cannot be read")])


def test_a_scene_belongs_to_its_image(load):
    study = load("subject,image,description,scene,split\np,a,x,,Train\nq,a,x,7,val\np,b,x,,test\n")
    expected = [("7", "train"), ("7", "val"), ("b.png", "test")]
    assert [(trial.scene, trial.split) for trial in study.trials] == expected


def test_fixations(load):
    rows = [
        "p,a.png,0.5,0.25,1,0.5",
        "q,a.png,0.5,1.2,0,0.2",
        "p,a.png,0,1,0.5,0.25",
        "p,a.png,0,1,0.5,0.25",
        "p,b.png,0.5,0.5,0,0.2",
        "q,a.png,NA,,1,0.2",
        "q,a.png,0.5,0.5,2,-1",
        "q,a.png,-32768,-32768,3,0.2",
        "q,a.png,0.5,0.",
    ]
    study = load(TWO, fixations=FIXATIONS + "\n".join(rows))
    assert study.trials[0].fixations.tolist() == [[0, 1, 0.5, 0.25], [0.5, 0.25, 1, 0.5]]
    assert study.trials[1].fixations.shape == (0, 4)
    assert faults(study) == [
        (3, "fixation off the image"),
        (5, "repeated fixation"),
        (6, "no usable trial has this subject and image"),
        (7, "missing x, y, start or duration"),
        (8, "negative duration"),
        (9, "fixation off the image"),
        (10, "last line is cut off"),
    ]


def test_boxes(load):
    rows = "q,a,.5,.5,.5,.5,\np,a,.5,0,.25,1,1\nq,a,-.01,0,1.02,.5,2\np,a,0,0,1.5,1,1\n"
    study = load(TWO, boxes=BOXES + rows, fixations=FIXATIONS)
    expected = [[0.5, 0.5, 0.5, 0.5, np.nan], [0, 0, 1, 0.5, 2]]
    np.testing.assert_array_equal(study.trials[1].boxes, expected)
    assert faults(study) == [(3, "box ends before it begins"), (5, "box off the image")]


@pytest.mark.parametrize(
    ("table", "text", "message"),
    [
        ("descriptions", HEADER, "no rows"),
        ("descriptions", HEADER + "p,z.png,x\n", "row 2: image not found.*No row is usable"),
        ("descriptions", "subject,image,description,split\np,a,x,dev\n", "row 2: split is 'dev'"),
        ("descriptions", "subject,image,description,split\np,a,x,\n", "row 2: split is ''"),
        ("descriptions", "subject,image,description,scene\np,a,x,1\nq,a,x,2\n", "row 3.*scene"),
        ("fixations", FIXATIONS + "p,a,left,0.5,0,0.2\n", "row 2: x is 'left'"),
        ("fixations", FIXATIONS + "p,a,512,300,0,0.2\n", "row 2.*pixels"),
        ("fixations", FIXATIONS + "p,a,.5,.5,0,.2\n" * 9 + "q,a,9,9,0,.2\n" * 5, "row 11.*pixels"),
        ("fixations", FIXATIONS + "p,a,0.5,0.5,0,240\n", "row 2.*milliseconds"),
        ("fixations", FIXATIONS + "p,a,.5,.5,0,.2\np,a,.5,.5,250,.2\n", "row 3.*milliseconds"),
        ("boxes", BOXES + "p,a,0,0,640,480,\n", "row 2.*pixels"),
        ("boxes", BOXES + "p,a,0,0,1,1,\np,a,0,0,1,1,400\n", "row 3.*milliseconds"),
        ("boxes", BOXES + "p,a,0.6,0.6,0.2,0.2,\n" * 3, "row 2.*width and height"),
    ],
)
def test_doubtful_tables_are_refused(load, table, text, message):
    with pytest.raises(DeperError, match=rf"{table}\.csv.*{message}"):
        load(**{"descriptions": TWO, table: text})


def test_a_folder_that_is_no_study_is_refused(tmp_path):
    with pytest.raises(DeperError, match="does not exist"):
        Study.load(tmp_path / "absent")
    with pytest.raises(DeperError, match=r"has no descriptions\.csv"):
        Study.load(tmp_path)
    (tmp_path / "descriptions.csv").write_text(TWO)
    with pytest.raises(DeperError, match="has no folder images/"):
        Study.load(tmp_path)
    (tmp_path / "images").symlink_to(tmp_path / "moved")
    with pytest.raises(DeperError, match=r"is a link to .*moved, which does not exist"):
        Study.load(tmp_path)


def test_the_digest_follows_content_alone(load):
    gaze = FIXATIONS + "p,a.png,0.5,0.1,0,0.2\n"
    study = load(TWO, fixations=gaze)
    moved = load(TWO.replace(",", ";").replace("a.png", "A"), folder="moved")
    book = openpyxl.Workbook()
    book.active.append(FIXATIONS.strip().split(","))
    book.active.append(["p", "a.png", 0.5, 0.1, 0, 0.2])
    book.save(moved.path / "Fixations.xlsx")
    assert Study.load(moved.path).digest == study.digest

    digests = {
        study.digest,
        load(TWO.replace("cat", "cow")).digest,
        load(HEADER + "q,a.png,A dog.\np,a.png,A cat.\n").digest,
        load(TWO, fixations=gaze.replace("0.2", "0.3")).digest,
    }
    Image.new("RGB", (80, 60)).save(moved.path / "images/a.png")
    assert len({*digests, Study.load(moved.path).digest}) == 5


def test_real_fixations(real_data):
    study = Study.load(real_data / "scenes")
    assert (len(study.trials), len(study.subjects)) == (715, 40)
    reasons = collections.Counter(exclusion.reason for exclusion in study.excluded)
    assert (reasons["blank description"], reasons["fixation off the image"]) == (5, 110)
    assert sum(len(trial.fixations) for trial in study.trials) + len(study.excluded) == 5230 + 5


def test_real_boxes(real_data):
    study = Study.load(real_data / "didec")
    lengths = np.array([len(trial.boxes) for trial in study.trials])
    assert (len(lengths), sum(lengths == 0), sum(lengths > 30)) == (4047, 37, 102)
    assert not study.excluded
