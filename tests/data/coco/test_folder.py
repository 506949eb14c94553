import collections
import json
import shutil

import numpy as np
import pytest

from deper_jax import DeperError
from deper_jax.data.coco.folder import CocoFolder
from deper_jax.data.coco.photos import Regions, image_id
from tests.tiny_coco import name_of, save_coco


@pytest.fixture
def coco(tmp_path):
    return save_coco(tmp_path / "coco")


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


def facts(folder):
    photos = CocoFolder.load(folder).photos
    return [
        (p.id, p.split, p.captions, p.labelled.labels, p.labelled.boxes.tolist()) for p in photos
    ]


def test_one_image_goes_by_several_names():
    names = ["COCO_val2014_000000391895.jpg", "val2017/000000391895.JPG", 391895, "391895"]
    assert set(map(image_id, names)) == {"391895"}
    assert image_id("Caf\u00e9.png") == image_id("cafe\u0301.jpg")
    assert image_id("Beach 1.v2.png") == "beach 1.v2" != image_id("Park 1.v2.png")


def test_boxes_become_fractions_and_each_class_comes_before_a_second_of_any():
    boxes = [(0, 0, 10, 10), (0, 0, 100, 50), (50, 25, 300, 45), (0, 0, 20, 20)]
    regions = Regions.of_pixels(boxes, (200, 50), ["dog", "person", "person", "dog"])
    assert regions.ranked([False, True, False, False]).boxes[0, 0] == 0.25
    ranked = regions.ranked([False] * 4)
    assert ranked.labels == ("person", "dog", "person", "dog")
    np.testing.assert_allclose(ranked.boxes[2], [0.25, 0.5, 1, 0.9])


def test_the_official_layout_gives_the_same_photos(coco):
    clean = facts(coco)
    (coco / "annotations").mkdir()
    for name in ("captions", "instances"):
        text = (coco / f"{name}.json").read_text()
        (coco / f"{name}.json").unlink()
        (coco / f"annotations/{name}_val2014.json").write_text(text, "utf-16")
        (coco / f"annotations/{name}_train2017.json").write_text(text, "utf-8-sig")
    (coco / "images").rename(coco / "val2014")
    (coco / "val2014" / name_of(3)).rename(coco / "val2014/000000000003.JPG")
    edit(coco / "dataset_coco.json", lambda d: d["images"][0].update(split="restval"))
    assert facts(coco) == clean


def test_karpathys_file_serves_alone(coco):
    def add_sentences(content):
        for image in content["images"]:
            image["sentences"] = [{"raw": "A thing.", "tokens": ["a", "thing"]}]

    edit(coco / "dataset_coco.json", add_sentences)
    for name in ("captions", "instances"):
        (coco / f"{name}.json").unlink()
    assert facts(coco)[0] == ("1", "train", ("A thing.",), (), [])


def test_without_a_split_one_is_drawn(coco):
    (coco / "dataset_coco.json").unlink()
    splits = collections.Counter(split for _, split, *_ in facts(coco))
    assert splits == {"train": 20, "val": 2, "test": 2}


def test_identical_pictures_stay_on_one_side_of_a_drawn_split(coco):
    (coco / "dataset_coco.json").unlink()
    for number in range(1, 13):
        shutil.copy(coco / "images" / name_of(number), coco / "images" / name_of(number + 12))
    splits = {int(key): split for key, split, *_ in facts(coco)}
    assert all(splits[number] == splits[number + 12] for number in range(1, 13))
    assert collections.Counter(splits.values()) == {"train": 20, "val": 2, "test": 2}


def test_every_fault_is_reported_once(coco):
    def spoil_captions(content):
        notes = content["annotations"]
        notes[0]["caption"], notes[3]["image_id"], notes[6]["caption"] = " . ", 999, "a " * 2000
        content["images"][6]["file_name"] = "../outside.jpg"

    def spoil_boxes(content):
        content["images"][6]["file_name"] = "../outside.jpg"
        notes = content["annotations"]
        notes[0]["bbox"], notes[1]["bbox"], notes[2]["category_id"] = (
            [5, 5, 0, 9],
            [96, 0, 9, 9],
            77,
        )

    def spoil_splits(content):
        content["images"][6]["filename"] = "../outside.jpg"
        del content["images"][7]

    edit(coco / "captions.json", spoil_captions)
    edit(coco / "instances.json", spoil_boxes)
    edit(coco / "dataset_coco.json", spoil_splits)
    shutil.move(coco / "images" / name_of(7), coco.parent / "outside.jpg")
    (coco / "images" / name_of(5)).write_bytes(b"not a picture")
    folder = CocoFolder.load(coco)
    assert [(e.file[:4], e.row, e.reason.partition(":")[0]) for e in folder.excluded] == [
        ("capt", 1, "blank caption"),
        ("capt", 4, "image is not listed"),
        ("capt", 7, "caption is over 2,000 characters"),
        ("inst", 1, "box is empty or off the image"),
        ("inst", 2, "box is empty or off the image"),
        ("inst", 3, "unknown category"),
        ("capt", 5, "image cannot be used"),
        ("capt", 7, "image is missing"),
        ("capt", 8, "image is in no split"),
    ]
    assert len(folder.photos) == 21 and len(folder.photos[0].labelled) == 0


def test_a_missing_picture_does_not_take_its_namesake_in_another_folder(coco):
    def rename(content):
        for day, image in enumerate(content["images"][:2], 1):
            image["file_name"] = f"day{day}/shot.jpg"

    (coco / "dataset_coco.json").unlink(), (coco / "day2").mkdir()
    for name in ("captions", "instances"):
        edit(coco / f"{name}.json", rename)
    (coco / "images" / name_of(2)).rename(coco / "day2/shot.jpg")
    assert [e.reason for e in CocoFolder.load(coco).excluded] == ["image is missing: day1/shot.jpg"]


def as_fractions(content):
    for note in content["annotations"]:
        note["bbox"] = [value / 100 for value in note["bbox"]]


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("instances", as_fractions, "look like fractions"),
        ("instances", lambda d: d["images"][0].update(file_name="bus.jpg"), "one id in all files"),
        ("instances", lambda d: d.pop("categories"), "'categories' is missing"),
        ("captions", lambda d: d["images"].append(d["images"][0]), "lists image 1 twice"),
        (
            "dataset_coco",
            lambda d: d["images"][1].update(split="dev"),
            "entry 2: the split is 'dev'",
        ),
    ],
)
def test_a_file_that_cannot_be_right_is_refused(coco, name, change, message):
    edit(coco / f"{name}.json", change)
    with pytest.raises(DeperError, match=f"{name}.json.*{message}"):
        CocoFolder.load(coco)


def test_a_cut_file_and_a_folder_of_something_else_are_refused(coco):
    (coco / "captions.json").write_text('{"images": [')
    with pytest.raises(DeperError, match="cut off"):
        CocoFolder.load(coco)
    with pytest.raises(DeperError, match="not COCO-format data"):
        CocoFolder.load(coco / "images")
