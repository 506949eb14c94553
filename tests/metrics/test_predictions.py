import json
import math

import pytest

from deper_jax.errors import DeperError
from deper_jax.metrics.predictions import read_groups, read_predictions
from deper_jax.metrics.rows import Row

LINE = {"image": "1", "prediction": "A dog.", "reference": "A pup."}
RESULTS = '[{"image_id": 1, "caption": "A dog."}]'


def lines(*changes):
    return "".join(json.dumps(LINE | change, ensure_ascii=False) + "\n" for change in changes)


@pytest.fixture
def read(tmp_path):
    def read(predictions, references=None, encoding="utf-8", **options):
        (tmp_path / "predictions").write_text(predictions, encoding)
        (tmp_path / "references").write_text(references or "", encoding)
        filed = references and tmp_path / "references"
        return read_predictions(tmp_path / "predictions", filed, **options)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "files",
    [
        [lines({"references": ["A pup.", "A hound."]})],
        ['image;prediction;references\n1;A dog.;"[""A pup."", ""A hound.""]"\n'],
        ["image,prediction,references\n1,A dog.,\"['A pup.', 'A hound.']\"\n"],
        ['{"1": ["A dog."]}', '{"1": ["A pup.", "A hound."]}'],
        ['{"image": "1", "description": "A dog."}', '{"1": ["A pup.", "A hound."]}'],
        [RESULTS, "subject,image,description\np,1,A pup.\nq,1,A hound.\nr,1,\n"],
        [
            RESULTS,
            '{"images": [{"id": 1}], "annotations": [{"image_id": 1, "caption": "A pup."},\n'
            '{"image_id": 1, "caption": "A hound."}]}',
        ],
    ],
)
def test_layouts(read, files, encoding):
    expected = Row(image="1", prediction="A dog.", references=("A pup.", "A hound."))
    assert read(*files, encoding=encoding) == [expected]


def test_every_field(read):
    fields = {"subject": 0, "scene": 7, "nll": 2.5, "own_wins": None, "boxes": [[0, 1]]}
    (row,) = read(lines(fields | {"prediction": "one\u2028two"}))
    assert (row.subject, row.scene, row.prediction) == ("0", "7", "one\u2028two")
    assert row.values == pytest.approx({"nll": 2.5, "own_wins": math.nan}, nan_ok=True)


def test_references_join_by_subject(read):
    table = "subject,image,description\np,1,A pup.\nq,1,A hound.\n"
    rows = read(lines({"subject": "q"}, {"subject": "p"}), table)
    assert [row.references for row in rows] == [("A hound.",), ("A pup.",)]


def test_groups(read, tmp_path):
    text = lines({"group": "unseen", "image": "2"}, {"group": "seen"}, {"group": "unseen"})
    assert [row.image for row in read(text, group="unseen")] == ["2", "1"]
    groups = read_groups(tmp_path / "predictions")
    assert [(name, len(rows)) for name, rows in groups.items()] == [("seen", 1), ("unseen", 2)]
    with pytest.raises(DeperError, match="Did you mean 'seen'"):
        read(text, group="sen")


@pytest.mark.parametrize("typed", ["SEEN", "seen.", "ｓｅｅｎ"])
def test_a_group_typed_in_two_ways_is_one(read, tmp_path, typed):
    names = typed, "seen", "seen"
    read(lines(*({"image": n, "group": name} for n, name in enumerate(names))))
    assert list(read_groups(tmp_path / "predictions")) == ["seen"]


def described(*images):
    return "".join(json.dumps({"image": name, "description": "A dog."}) + "\n" for name in images)


@pytest.mark.parametrize(
    ("predicted", "known", "expected"),
    [
        (["mine/images/a.jpg", "mine/images/ba.jpg"], ["ba.jpg", "a.jpg"], ["a.jpg", "ba.jpg"]),
        (["C:\\study\\x\\a.jpg", "./y/a.jpg"], ["y/a.jpg", "x/a.jpg"], ["x/a.jpg", "y/a.jpg"]),
        (["images/x/a.jpg", "images/a.jpg"], ["a.jpg", "x/a.jpg"], ["x/a.jpg", "a.jpg"]),
        (["a.jpg"], ["images/a.jpg"], ["images/a.jpg"]),
        (["images/a.JPG", "images/b.png", "c"], ["A.jpg", "b", "c.png"], ["A.jpg", "b", "c.png"]),
        (["x/a.jpg", "x/A.jpg"], ["A.jpg", "a.jpg"], ["a.jpg", "A.jpg"]),
    ],
)
def test_images_join_by_the_end_of_their_paths(read, predicted, known, expected):
    rows = read(described(*predicted), json.dumps({name: f"of {name}" for name in known}))
    assert [row.references for row in rows] == [(f"of {name}",) for name in expected]


def test_images_join_by_cocos_file_names(read):
    images = [{"id": 1, "file_name": "2.jpg"}, {"id": 2, "file_name": "1.jpg"}]
    captions = [{"image_id": 1, "caption": "One."}, {"image_id": 2, "caption": "Two."}]
    coco = json.dumps({"images": images, "annotations": captions})
    assert [row.references for row in read(described("x/1.jpg", 1), coco)] == [("Two.",), ("One.",)]


def test_json_in_a_windows_code_page(read):
    text = "Un café près de la fenêtre, à côté d'une théière."
    assert read(lines({"prediction": text}), encoding="cp1252")[0].prediction == text


def test_null_is_an_empty_prediction(read):
    assert read(lines({"prediction": None}))[0].prediction == ""


def test_subset(read):
    assert len(read(RESULTS, '{"1": "a", "2": "b"}', subset=True)) == 1


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([lines({"subject": "p"}, {"subject": "p"})], r"more than one prediction for 1 \(p\)"),
        (['{"7": "a", "7": "b"}', '{"7": "a"}'], "repeats 7"),
        ([RESULTS, '{"2": "a"}'], "no reference for 1"),
        ([RESULTS, '{"1": "a", "2": "b", "3": "c"}'], "no prediction for 2, 3.*--subset"),
        ([RESULTS], "entry 1: there is no.*--references"),
        (['{"1": ["a", "b"]}', '{"1": "a"}'], "id 1: there are 2 predictions"),
        ([lines({}, {"image": None})], "line 2: there is no image"),
        ([lines({"subject": "p"}, {"image": "2"})], "line 2: there is no subject"),
        ([lines({"subject": "p", "scene": 1}, {"subject": "q"})], "line 2: 1 has another scene"),
        ([lines({"reference": " "})], "line 1: the reference is empty"),
        ([lines({"prediction": 3})], "prediction must be text"),
        ([lines({"nll": "low"})], "nll must be a number"),
        (['{"image": 1, "reference": "a"}'], "there is no prediction"),
        ([lines({}, {})[:-9]], "line 2: this is not valid JSON"),
        ([described("a.jpg"), '{"x/a.jpg": "a", "y/a.jpg": "b"}'], "a.jpg fits .* x/a.jpg, y/a"),
        ([described("x/a.jpg", "y/a.jpg"), '{"a.jpg": "a"}'], "x/a.jpg and y/a.jpg both fit"),
        ([described("x/a.jpg"), '{"y/a.jpg": "a"}'], "no reference for x/a.jpg"),
        ([described("a.jpg"), '{"a.png": "a"}'], "no reference for a.jpg"),
        ([lines({"group": "seen"}, {"image": "2"})], "line 2: there is no group"),
        ([lines({"group": "seen"}, {"group": "settings"})], "line 2: .* Rename the group"),
        (["[]"], "holds no captions"),
        (["[1]"], "entry 1: expected an object"),
    ],
)
def test_refusals(read, files, message):
    with pytest.raises(DeperError, match=message):
        read(*files)


@pytest.mark.parametrize("header", ["own_wins", "Own Wins", "own-wins", "OwnWins"])
def test_a_header_may_be_spelled_in_words(read, header):
    [row] = read(f"Image;Prediction;Reference;{header}\n1;A dog.;A pup.;0,75\n")
    assert row.values == {"own_wins": 0.75}


def test_two_spellings_of_one_column_are_refused(read):
    with pytest.raises(DeperError, match="two columns both mean own_wins"):
        read("image,prediction,reference,own_wins,Own Wins\n1,A dog.,A pup.,1,0\n")


def test_a_garbled_list_of_references_is_refused(read):
    with pytest.raises(DeperError, match="row 2: references must be a list"):
        read("image,prediction,references\n1,A dog.,[{['A pup.']}]\n")
