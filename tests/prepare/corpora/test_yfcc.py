import collections
import json

import pytest

from deper_jax.prepare.corpora.yfcc import caption


@pytest.mark.parametrize(
    ("title", "description", "expected"),
    [
        ("Caf%C3%A9+by+night", "A+longer+story+here", "Café by night"),
        ("IMG+20+07", "My+%3Cb%3Edog%3C%2Fb%3E.%3Cbr%3EAnd+%26amp%3B+cat", "My dog. And & cat"),
        ("Rome", "word+" * 21, "Rome"),
        ("word+" * 21, "word+" * 20, " ".join(["word"] * 20)),
        ("", 'At <a href="http://a.example/">the zoo</a> http://b.example/x', "At the zoo"),
        ("I+%3C3+C%2B%2B+code", "", "I <3 C++ code"),
    ],
)
def test_the_caption_is_plain_text_of_3_to_20_words_if_possible(title, description, expected):
    assert caption(title, description) == expected


def posts(lab, user, count):
    lab.pictures(*(f"yfcc/images/{user}_{n}" for n in range(count)))
    page = "http://www.flickr.com/photos/{}/{}/".format
    return [
        {"title": f"My+post+no{n}", "description": "", "page url": page(user, n)}
        for n in range(count)
    ]


def test_test_users_are_enrolled_from_posts_that_can_be_used(lab):
    train = {"1@N00": posts(lab, "1@N00", 50)}
    test = {
        "new": posts(lab, "new", 10),
        "few": posts(lab, "few", 2),
        "1@N00": posts(lab, "1@N00", 52)[50:],
    }
    test["new"][0]["title"] = ""
    del test["new"][1]["page url"]
    (lab.folder / "yfcc/images/new_2").unlink()
    lab.write("yfcc/json/yfcc-caption-train.json", json.dumps(train))
    lab.write("yfcc/json/yfcc-caption-test.json", json.dumps(test).encode("utf-8-sig"))
    study = lab.prepare("yfcc", "yfcc")
    assert (study.trials[0].name, study.trials[0].description) == ("1@N00_0", "My post no0")
    assert {
        s: collections.Counter(t.split for t in study.trials_of(s)) for s in study.subjects
    } == {
        "1@N00": {"train": 49, "val": 1, "test": 2},
        "new": {"support": 5, "test": 2},
        "few": {"support": 1, "test": 1},
    }
    assert lab.splits("yfcc")["new"] == {"support", "test"}
    assert lab.exclusions() == [
        (1, "blank description"),
        (2, "unexpected fields"),
        (3, "image not found under images/"),
    ]


@pytest.mark.parametrize("content", ["", '{"a": [{"title": "cut', "[1]"])
def test_another_file_is_refused(lab, content):
    lab.pictures("images/a.jpg")
    assert "map each user to their posts" in lab.refusal("yfcc", lab.write("a.json", content))
