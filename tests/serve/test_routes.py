import io
import json
import shutil
import time
import wave
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np
import pytest
from PIL import ExifTags, Image

from deper_jax import DeperError, Persona, Personalizer, Study
from deper_jax.data.collection.records import Comparison, Pair, System
from deper_jax.serve.photos import open_upload
from deper_jax.serve.study.preferences import preference_table
from deper_jax.serve.study.routes import make_app
from deper_jax.serve.study.systems import load_systems
from deper_jax.serve.study.user_study import UserStudy
from deper_jax.storage.run import Run

FIRST = "scene01.png"


def post(client, route, subject="ann", **body):
    return client.post(f"/api/{route}", query_string={"subject": subject}, **body)


def comparison(client, subject="ann"):
    return client.get("/api/state", query_string={"subject": subject}).json["comparison"]


def describe(client, names, subject="ann"):
    for name in names:
        trial = {"image": name, "description": f"A house in {name}."}
        assert post(client, "trials", subject, json=trial).status_code == 200


def prepared(client):
    post(client, "comparison")
    while (state := comparison(client))["stage"] == "preparing":
        time.sleep(0.05)
    return state


@pytest.fixture
def real_client(collection, systems, finder, user_study):
    """A client of a study with tiny models, where `client` has stand-ins."""
    study = UserStudy(collection, systems, finder, user_study.dictation)
    yield make_app(study, "127.0.0.1").test_client()
    study.comparisons.close()


def wav(seconds, rate=16000, sound=b"\0\0\0\0"):
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(sound * (seconds * rate // 2))
    return content.getvalue()


def test_bad_trials_are_refused_with_their_cause(client, folder):
    good = {"image": FIRST, "description": "A house."}
    for change, cause in [
        ({"description": " \n\0"}, "blank description"),
        ({"description": "a" * 20_001}, "description too long"),
        ({"description": "a " * 1001}, "1,001 words"),
        ({"description": 7}, "$.description"),
        ({"description": "\ud800"}, "cannot be read"),
        ({"image": "../collect.json"}, "no picture"),
        ({"colour": "red"}, "unknown field `colour`"),
        ({"trace": [[[320, 240, 0]]]}, "<= 1.0"),
        ({"trace": [[[0, 0, float("nan")]]]}, "malformed"),
        ({"trace": [[[0, 0, 0]] * 100_001]}, "over 100,000 samples"),
        ({"words": [{"text": "A", "start": 2, "end": 1}]}, "ends before it starts"),
    ]:
        answer = post(client, "trials", data=json.dumps(good | change))
        assert (answer.status_code, cause in answer.json["error"]) == (400, True), answer.json
    for body in (b"", b"[]", b'{"image": "\xff"}', b'{"trace":' + b"[" * 10**5):
        assert "cannot be read" in post(client, "trials", data=body).json["error"]
    for subject in ("", " ", "x" * 65, "a\0"):
        assert "name or code" in post(client, "trials", subject, json=good).json["error"]
    assert not (folder / "descriptions.csv").exists()
    assert client.get("/pictures/6").status_code == 404


def test_uploads_are_checked_and_limited(client):
    for route, body, status, cause in [
        ("words", b"OggS" * 20, 400, "must be a WAV"),
        ("words", wav(1, rate=44100), 400, "16000 Hz"),
        ("words", wav(0), 400, "Nothing was heard"),
        ("words", wav(2), 400, "Nothing was heard"),
        ("words", wav(2, sound=b"\0\x10\0\xf0"), 400, "Nothing was heard"),  # A steady tone.
        ("words", wav(121), 400, "longer than 120 seconds"),
        ("words", wav(130), 413, "4 MB"),
        ("descriptions", b"<svg/>", 400, "The photo: not an image"),
        ("descriptions", b"P5 9000 9000 255 ", 400, "80 megapixels"),
        ("descriptions", bytes(25_000_001), 413, "25 MB"),
        ("trials", bytes(5_000_001), 413, "5 MB"),
        ("persona", b"", 400, "Describe a picture first"),
        ("comparison", b"", 400, "Describe 2 more pictures"),
        ("choices", b'{"pair": 0, "text": 0}', 400, "no pair 0"),
    ]:
        answer = post(client, route, data=body)
        assert (answer.status_code, cause in answer.json["error"]) == (status, True), answer.json


def test_a_phones_largest_jpeg_is_opened_at_a_smaller_size():
    Image.new("L", (9600, 8400)).save(jpeg := io.BytesIO(), "JPEG")
    assert open_upload(jpeg.getvalue()).size == (2400, 2100)


def test_a_trial_may_be_sent_twice_but_not_overwritten(client, folder):
    describe(client, [FIRST, FIRST])
    other = post(client, "trials", json={"image": FIRST, "description": "A car."})
    assert "described this picture already" in other.json["error"]
    assert [trial.description for trial in Study.load(folder).trials] == [f"A house in {FIRST}."]


def test_people_can_take_part_at_the_same_time(client, collection, folder):
    def take_part(subject):
        describe(client.application.test_client(), collection.plan.pictures, subject)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(take_part, "abcd"))
    assert len(Study.load(folder).trials) == 24


def test_a_picture_is_shown_upright(client, collection):
    image, exif = Image.new("RGB", (40, 20)), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    image.save(collection.image(FIRST), exif=exif)
    shown = Image.open(io.BytesIO(client.get("/pictures/0").data))
    assert (shown.size, dict(shown.getexif())) == ((20, 40), {})


def test_try_gives_what_enroll_and_describe_do(real_client, collection, tiny_starters, tmp_path):
    client, photo = real_client, collection.image("scene13.png")
    collection.plan.comparisons.clear()
    model, path = Personalizer.load(tiny_starters / "starter-1"), tmp_path / "persona"
    for name in collection.plan.examples:
        describe(client, [name])
        path.write_bytes(post(client, "persona").data)
        enrolled = model.enroll(Study.load(collection.folder).trials_of("ann"))
        np.testing.assert_array_equal(Persona.load(path).embedding, enrolled.embedding)
    texts = post(client, "descriptions", data=photo.read_bytes()).json
    assert [texts["personal"]["description"]] == model.describe(photo, enrolled, max_tokens=6)
    assert texts["plain"]["description"] != texts["personal"]["description"]


def test_prompt_tuning_starts_from_the_word_and_moves(client, collection, systems):
    describe(client, collection.plan.examples)
    first = Study.load(collection.folder).trials[0]
    word = systems.main.model.method.backbone.word_embedding("someone")
    np.testing.assert_array_equal(systems.baseline.enroll([first]).embedding, [word])
    assert not np.allclose(systems.baseline.enroll([first, first]).embedding, word)


def test_another_run_can_be_the_baseline(tiny_starters, tmp_path):
    run = tiny_starters / "starter-1"
    with pytest.raises(DeperError, match="the model that it would be compared with"):
        load_systems(run, run)
    other = Run.open(shutil.copytree(run, tmp_path / "other"))
    other.save_model(other.model()._replace(id="another"), {})
    assert load_systems(run, other.folder.path).baseline.system == System(
        "DEPER (other)", "another"
    )


def test_a_comparison_is_blind_balanced_and_stored_choice_by_choice(client, collection, stand_ins):
    enrolled = []
    for describer in stand_ins:
        describer.enroll = enrolled.append
    describe(client, collection.plan.pictures[:3])
    state, places = prepared(client), []
    assert [[trial.name for trial in each] for each in enrolled] == [collection.plan.examples] * 2
    describe(client, collection.plan.pictures[3:])  # Too late to be references.
    assert post(client, "choices", json={"pair": 1, "text": 0}).status_code == 400
    for number in range(4):
        assert state.keys() == {"stage", "pair", "pairs", "image", "texts", "chosen"}
        assert post(client, "comparison").json["comparison"] == state
        for early in (post(client, "persona"), client.get("/api/table?subject=ann")):
            assert early.status_code == 400
        places.append(state["texts"].index(stand_ins.main.text))
        choice = {"pair": number, "text": places[-1] if number else 1 - places[-1]}
        choice["reasons"] = ["order", "detail"][: number - 1] if number else ["phrasing"]
        slip = choice | {"text": 1 - choice["text"], "reasons": ["coverage"]}
        if number < 3:
            made = post(client, "choices", json=slip).json["comparison"]["chosen"][number]
            assert made == {
                key: (state | slip)[key] for key in ("image", "texts", "text", "reasons")
            }
        for _ in range(2):
            state = post(client, "choices", json=choice).json["comparison"]
        assert collection.comparison("ann").pairs[number].winner == min(number, 1)
    assert "final" in post(client, "choices", json=slip).json["error"]
    assert sorted(places) == [0, 0, 1, 1]
    tuning, deper = state["table"]["rows"]
    assert (tuning["system"], tuning["win"], tuning["phrasing"]) == ("Prompt tuning", 0.25, 1)
    assert (deper["system"], deper["win"], deper["order"]) == ("DEPER (starter-1)", 0.75, 2 / 3)
    assert state["table"]["references"] == 1
    assert "table" not in comparison(client, "bo")
    (path,) = collection.folder.glob("comparisons/*")
    stored = json.loads(path.read_text())
    assert (stored["format"], list(stored)[1:]) == (1, ["subject", "systems", "pairs"])
    assert list(stored["pairs"][0]) == ["image", "texts", "first", "reference", "winner", "reasons"]


def test_a_comparison_that_fails_says_why_and_can_be_begun_again(real_client, collection):
    client = real_client
    describe(client, collection.plan.examples)
    picture = collection.image(collection.plan.comparisons[0])
    content = picture.read_bytes()
    picture.write_text("damaged")
    assert f"{picture.name}: not an image" in prepared(client)["message"]
    picture.write_bytes(content)
    assert prepared(client)["stage"] == "choosing"


def test_someone_who_leaves_while_the_systems_write_leaves_nothing(
    client, user_study, stand_ins, folder
):
    for subject in ("leaver", "bo"):
        describe(client, user_study.collection.plan.examples, subject)
    stand_ins.main.may_work.clear()
    post(client, "comparison", "leaver")
    assert client.delete("/api/state?subject=leaver").status_code == 200
    stand_ins.main.may_work.set()
    user_study.comparisons.close()
    assert not [p for p in folder.rglob("*") if p.is_file() and b"leaver" in p.read_bytes()]
    assert [trial.subject for trial in Study.load(folder).trials] == ["bo", "bo"]


def test_the_table_counts_only_finished_comparisons_of_the_same_systems():
    systems = System("A", "1"), System("B", "2")
    renamed = System("A", "1"), System("B in another folder", "2")
    said = ["A red car stands here.", "Two tall trees grow there."]
    pairs = [Pair("", ("Nothing", text), 0, text, 1, ["detail"]) for text in said]
    table = preference_table(
        [
            Comparison("ann", systems, pairs),
            Comparison("bo", renamed, [Pair("", ("same", "same"), 0, None, 1)]),
            Comparison("cy", systems, [Pair("", ("", ""), 0, None, 0), Pair("", ("", ""), 0)]),
            Comparison("di", (systems[0], System("B", "3")), pairs),
        ],
        systems,
    )
    table = msgspec.structs.asdict(table)
    never, always = table.pop("rows")
    assert [never[key] for key in ("win", "detail", "rouge_l", "cider")] == [0, None, 0, 0]
    found = [always[key] for key in ("win", "detail", "order", "rouge_l", "cider")]
    assert found == pytest.approx([1, 2 / 3, 0, 1, 10])
    counts = {"people": 2, "choices": 3, "identical": 1, "references": 2}
    assert table == counts | {"unfinished": 1, "other_systems": 1}


def test_the_table_scores_a_script_without_spaces_by_character():
    systems = System("A", "1"), System("B", "2")
    pair = Pair("", ("天空", "一只黑猫。"), 0, "一只白猫。", 1)
    rows = preference_table([Comparison("ann", systems, [pair])], systems).rows
    assert [row["rouge_l"] for row in rows] == pytest.approx([0, 3 / 4])
