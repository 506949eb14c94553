import contextlib
import json
import os
import shutil

import pytest
from PIL import Image

from deper_jax import DeperError, Study
from deper_jax.data.collection.folder import open_collection, subject_id
from deper_jax.data.collection.pictures import read_credits
from deper_jax.data.collection.records import (
    Box,
    Comparison,
    Narration,
    Pair,
    Recording,
    System,
    Word,
)
from deper_jax.serve.study.serving import PHOTOGRAPHS


def recording(image, text="A house.", subject="ann"):
    return Recording(Narration(subject, image, text), [Box(0.1, 0.2, 0.3, 0.4, 0.5, "house")])


def reopen(folder, *options):
    with open_collection(folder, *options) as collection:
        return collection.plan


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos/sub").mkdir(parents=True)
    for shade, name in enumerate(["b.png", "c.tiff", "=d.png", "sub/é.jpg"]):
        Image.new("L", (8, 8), 50 * shade).save(tmp_path / "photos" / name)
    (tmp_path / "photos/a.png").write_text("no picture")
    return tmp_path / "photos"


def test_without_pictures_a_study_gets_the_photographs_with_their_credits(folder):
    plan = reopen(folder, None, None, None, PHOTOGRAPHS)
    assert (len(plan.examples), len(plan.comparisons)) == (5, 15)
    assert list(credits := read_credits(folder)) == plan.pictures
    open_licences = {"Public domain", "CC0 1.0", "CC BY 2.0", "CC BY 4.0"}
    assert {credit.licence for credit in credits.values()} <= open_licences
    assert sum(path.stat().st_size for path in PHOTOGRAPHS.rglob("*.jpg")) < 1_500_000


def test_a_copy_of_an_example_is_not_compared_on(folder, photos):
    shutil.copy(photos / "b.png", photos / "d.png")
    assert reopen(folder, photos, 3).comparisons == ["sub/é.jpg"]


def test_own_pictures_are_copied_and_the_plan_is_kept(folder, photos, caplog):
    plan = reopen(folder, photos, 3)
    assert (plan.examples, plan.comparisons) == (["=d.png", "b.png", "c.tiff"], ["sub/é.jpg"])
    assert "a.png: not an image" in caplog.text
    assert reopen(folder, photos, 3) == plan
    with pytest.raises(DeperError, match="begun with --examples 3"):
        reopen(folder, None, 2)
    Image.new("L", (9, 9)).save(photos / "b.png")
    with pytest.raises(DeperError, match="not those of"):
        reopen(folder, photos)
    shutil.rmtree(photos)
    assert reopen(folder) == plan


def test_a_folder_with_its_own_images_needs_no_option(folder, photos):
    shutil.copytree(photos, folder / "images")
    assert len(reopen(folder).examples) == 4


def test_unfit_folders_are_refused(folder, photos, tiny_starters, collection):
    with pytest.raises(DeperError, match=r"4 usable picture\(s\), and 5 are needed"):
        reopen(folder.with_name("other"), photos, 2, 3)
    with pytest.raises(DeperError, match="did not make"):
        reopen(tiny_starters / "study")
    with pytest.raises(DeperError, match="is a file"):
        reopen(photos / "b.png")
    with pytest.raises(DeperError, match="Another `deper serve`"):
        reopen(folder)


@pytest.mark.parametrize(
    ("content", "message"), [('{"format": 2}', "has format 2"), ('{"format": 1', "is damaged")]
)
def test_a_plan_that_cannot_be_read_is_refused(folder, content, message):
    folder.mkdir()
    (folder / "collect.json").write_text(content)
    with pytest.raises(DeperError, match=message):
        reopen(folder)


def test_a_plan_cannot_name_a_picture_outside_the_study(folder, photos):
    reopen(folder, photos)
    plan = folder / "collect.json"
    plan.write_text(plan.read_text().replace("b.png", "../../photos/b.png"))
    with pytest.raises(DeperError, match="leads outside images/"):
        reopen(folder)


def test_a_damaged_comparison_stops_the_command_and_not_the_next_participant(folder, photos):
    reopen(folder, photos)
    (folder / "comparisons").mkdir()
    (folder / "comparisons/a.json").write_text("")
    with pytest.raises(DeperError, match=r"a\.json is damaged"):
        reopen(folder)


@pytest.mark.parametrize("survived", range(4))
def test_a_crash_at_any_write_leaves_a_trial_whole_or_absent(folder, photos, survived):
    def replace(*paths, original=os.replace):
        if len(written) == survived:
            raise KeyboardInterrupt
        written.append(original(*paths))

    written = []
    with open_collection(folder, photos) as collection:
        collection.add(recording("=d.png"))
        with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(os, "replace", replace)
            collection.add(recording("b.png"))
    assert all(len(trial.boxes) == 1 for trial in Study.load(folder).trials)
    reopen(folder)
    study = Study.load(folder)
    assert [len(trial.boxes) for trial in study.trials] == ([1, 1] if survived else [1])
    assert not study.excluded
    assert len(list(folder.glob("recordings/*.json"))) == len(study.trials)


def test_text_stays_text_and_edits_to_the_table_are_kept(collection, folder):
    first, second = collection.plan.examples
    text = '=1+1, "né" <b>;\t🙂'
    collection.add(recording(first, text, "../007"))
    collection.add(recording(first, "A hose."))
    table = folder / "descriptions.csv"
    table.write_bytes(b"\xef\xbb\xbf" + table.read_bytes().replace(b"hose", b"house"))
    collection.add(recording(second, "A tree."))
    found = [(trial.subject, trial.description) for trial in Study.load(folder).trials]
    assert found == [("../007", text), ("ann", "A house."), ("ann", "A tree.")]


@pytest.mark.parametrize(
    ("delimiter", "encoding"), [(";", "utf-8-sig"), ("\t", "utf-16"), (", ", "utf-8")]
)
def test_collecting_goes_on_in_tables_as_a_spreadsheet_saved_them(
    collection, folder, delimiter, encoding
):
    first, second = collection.plan.examples
    for name, lines in {
        "descriptions": ["Subject|Image|Description", f'Zoé|{first}|"A café, a house."', "||"],
        "boxes": ["subject|image|x0|y0|x1|y1|duration|label", f'Zoé|{first}|0|0|1|1|"0,5"|café'],
    }.items():
        text = "".join(f"{line}\n" for line in lines).replace("|", delimiter)
        (folder / f"{name}.csv").write_text(text, encoding)
    collection.add(recording(second, subject="Zoé"))
    assert collection.descriptions("Zoé") == {first: "A café, a house.", second: "A house."}
    assert [trial.boxes[0, 4] for trial in Study.load(folder).trials] == [0.5, 0.5]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("descriptions.tsv", "subject\timage\tdescription"),  # A new CSV file would hide it.
        ("descriptions.csv", "subject,image,description,notes"),
        ("descriptions.csv", "subject,image,description\nZoé,a.png,A café and a house."),
        ("descriptions.csv", "Pilot\nsubject,image,description"),
    ],
)
def test_a_table_that_would_lose_something_is_not_added_to(collection, folder, name, text):
    (table := folder / name).write_text(f"{text}\n", "cp1252")
    with pytest.raises(DeperError, match=f"Nothing can be added to .*{name}"):
        collection.add(recording(collection.plan.examples[0]))
    assert list(folder.glob("descriptions.*")) == [table]
    assert table.read_text("cp1252") == f"{text}\n"


def test_format_1_of_a_recording(collection, folder):
    image = collection.plan.examples[0]
    narration = Narration("ann", image, "Sun", "voice", [Word("sun", 1, 2)], [[(0.5, 0.25, 1.5)]])
    collection.add(Recording(narration, [Box(0.5, 0.25, 0.5, 0.25, 0, "sun")]))
    (path,) = folder.glob("recordings/*")
    assert path.name == "2575a0fea6063a5a1717a8a9.json"
    assert json.loads(path.read_text()) == {
        "format": 1,
        "narration": {
            "subject": "ann",
            "image": image,
            "description": "Sun",
            "mode": "voice",
            "words": [{"text": "sun", "start": 1, "end": 2}],
            "trace": [[[0.5, 0.25, 1.5]]],
            "marks": [],
            "removed": [],
        },
        "boxes": [{"x0": 0.5, "y0": 0.25, "x1": 0.5, "y1": 0.25, "duration": 0, "label": "sun"}],
    }


def test_one_name_is_one_person_however_it_is_typed():
    assert subject_id("  Zoe\u0301 \t K ") == "Zoé K"


def all_text(folder):
    return "".join(
        path.read_text() for kind in ("csv", "json") for path in folder.rglob(f"*.{kind}")
    )


@pytest.mark.parametrize("survived", range(5))
def test_a_withdrawn_trial_leaves_no_word_even_after_a_crash(folder, photos, survived):
    def replace(*paths, original=os.replace):
        if len(written) == survived:
            raise KeyboardInterrupt
        written.append(original(*paths))

    written, pair = [], Pair("b.png", ("", ""), 0, "A secret.")
    with open_collection(folder, photos) as collection:
        collection.add(recording("b.png", "A secret."))
        collection.add(recording("b.png", subject="bo"))
        collection.save_comparison(Comparison("ann", (System("", ""),) * 2, [pair]))
        with pytest.MonkeyPatch.context() as patch, contextlib.suppress(KeyboardInterrupt):
            patch.setattr(os, "replace", replace)
            collection.withdraw("ann", "b.png")
    reopen(folder)
    study = Study.load(folder)
    assert all_text(folder).count("secret") == (0 if survived else 3)
    assert [len(trial.boxes) for trial in study.trials] == [1] * (1 if survived else 2)
    assert not study.excluded


def test_a_corrected_trial_keeps_its_place_and_a_box_without_a_duration(collection, folder):
    first, second = collection.plan.examples
    collection.add(Recording(Narration("ann", first, "A hose."), [Box(0, 0, 1, 1, None, "hose")]))
    collection.add(recording(second))
    collection.correct("ann", first, "A long hose.", collection.boxes("ann")[first])
    assert list(collection.descriptions("ann").values()) == ["A long hose.", "A house."]
    assert collection.boxes("ann")[first] == [Box(0, 0, 1, 1, None, "hose")]
    with pytest.raises(DeperError, match="no description of this picture"):
        collection.correct("bo", first, "A tree.", [])
