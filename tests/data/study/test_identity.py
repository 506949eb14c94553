import dataclasses

import pytest
from PIL import Image

from deper_jax import Study, Trial
from deper_jax.data.study.identity import content_marks, with_copies_in_one_scene
from deper_jax.data.study.splits import as_strangers, with_splits


@pytest.fixture
def trials(tmp_path):
    """Ten pictures, each of which is there again in another format, seen by two people."""
    made = []
    for number in range(10):
        for name in (f"{number}.png", f"copy {number}.bmp"):
            Image.new("RGB", (4, 4), (number, 0, 0)).save(tmp_path / name)
            fields = {"image": tmp_path / name, "name": name, "scene": name}
            made += [Trial(**fields, subject=who, description=f"by {who}") for who in "ab"]
    return made


@pytest.mark.parametrize("seed", range(5))
def test_copies_of_a_picture_fall_into_one_split(trials, tmp_path, seed):
    study = Study(tmp_path, with_copies_in_one_scene(trials))
    for split in (with_splits(study, seed, 3), as_strangers(study, seed, 3)):
        of = {(t.subject, t.name): t.split for t in split}
        assert all(of[s, f"{n}.png"] == of[s, f"copy {n}.bmp"] for s in "ab" for n in range(10))


def test_a_copy_joins_the_whole_scenes_that_it_is_in(trials):
    scenes = {"0.png": "x", "copy 0.bmp": "y", "1.png": "y", "copy 1.bmp": "z", "2.png": "w"}
    some = [dataclasses.replace(t, scene=scenes[t.name]) for t in trials if t.name in scenes]
    found = {t.name: t.scene for t in with_copies_in_one_scene(some)}
    assert found == dict.fromkeys(scenes, "x") | {"2.png": "w"}


def test_only_the_same_words_on_the_same_picture_share_a_mark(trials):
    marks = content_marks(trials)
    assert [t for t in trials if set(marks[t]) & set(marks[trials[0]])] == [trials[0], trials[2]]
