"""A study goes on with the models that it began with, and so does one that 0.3.0 collected."""

import json
import shutil

import numpy as np
import pytest

from deper_jax import DeperError, Study
from deper_jax.data.collection.folder import open_collection
from deper_jax.data.collection.records import System
from deper_jax.serve.study import remembered
from deper_jax.serve.study.remembered import ModelOptions, StudyModels
from deper_jax.serve.study.routes import make_app
from deper_jax.serve.study.serving import open_user_study
from deper_jax.serve.study.systems import Systems
from deper_jax.storage import starters
from tests.serve.stand_ins import FixedDescriber


def test_a_collection_of_0_3_0_opens_whole_and_goes_on(released, tiny_starters, monkeypatch):
    folder = released / "collection"
    monkeypatch.setattr(starters, "FOLDER", tiny_starters)
    with open_collection(folder) as collection:
        refusal = pytest.raises(DeperError, match=r"compares .*DEPER \(deper\).* as --model")
        with refusal, open_user_study(collection):
            pass
        with open_user_study(collection, "deper") as study:
            client = make_app(study, "127.0.0.1").test_client()
            ann, ben = (client.get(f"/api/state?subject={name}").json for name in ("ann", "ben"))
            assert (ann["comparison"]["table"]["people"], ann["may_try"]) == (1, True)
            assert (ben["comparison"]["pair"], ben["may_try"]) == (1, False)
            assert [box["label"] for box in ben["pictures"][0]["boxes"]] == ["tree", "ben"]
            client.post("/api/choices?subject=ben", json={"pair": 1, "text": 0})
            for image in collection.plan.examples:
                client.post(
                    "/api/trials?subject=cy", json={"image": image, "description": "A car."}
                )
            assert client.get("/api/state?subject=ben").json["may_try"]
            unchanged = {"image": "scene01.png", "description": "a tree for ann"}
            assert client.put("/api/trials?subject=ann", json=unchanged).status_code == 200
            table = study.comparisons.table()
    assert (table.people, table.choices, table.rows[1]["win"]) == (2, 4, 0.75)
    *old, first, second = Study.load(folder).trials
    assert (first.subject, second.subject) == ("cy", "cy")
    expected = json.loads((released / "released.json").read_text())["collection"]
    for trial, was in zip(old, expected, strict=True):
        assert [trial.subject, trial.name, trial.description] == list(was.values())[:3]
        np.testing.assert_allclose(trial.boxes, was["boxes"], atol=1e-6)


@pytest.fixture
def start(monkeypatch, tmp_path):
    """Starts a study whose runs are files that hold their id, and gives what it then uses."""

    def describer(run):
        if run and not (tmp_path / run).is_file():
            raise DeperError(f"{run} is not a run.")
        return FixedDescriber((tmp_path / run).read_text() if run else "built-in", "")

    def started(collection, **options):
        models = StudyModels(collection, ModelOptions(**options))
        models.save(systems := models.load_systems())
        return systems.main.system.name, systems.baseline.system.name, models.language

    for run in "abc":
        (tmp_path / run).write_text(run)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(remembered, "starter_folder", lambda model_id: "")
    monkeypatch.setattr(
        remembered, "load_systems", lambda *runs: Systems(*map(describer, runs), None)
    )
    return started


def test_a_study_remembers_its_models_and_refuses_others(collection, start, tmp_path, monkeypatch):
    assert start(collection, model="a", baseline=str(tmp_path / "b"), language="de")[0] == "a"
    assert str(tmp_path) not in (collection.folder / "systems.json").read_text()
    monkeypatch.chdir(collection.folder)
    assert start(collection) == ("a", "b", "de")
    for option in ("model", "baseline"):
        with pytest.raises(DeperError, match=r"compares b \[b\] and a \[a\].* Leave out"):
            start(collection, **{option: "c"})

    shutil.move(tmp_path / "a", moved := tmp_path / "moved")
    with pytest.raises(DeperError, match=r"If it has moved, give .*--model"):
        start(collection)
    assert start(collection, model=str(moved)) == start(collection) == ("a", "b", "de")
    moved.write_text("trained further")
    with pytest.raises(DeperError, match=r"these are .*trained further"):
        start(collection)


def test_without_comparisons_the_model_may_be_changed_on_purpose(collection, start):
    collection.plan.comparisons.clear()
    assert start(collection, model="a")[0] == "a"
    assert start(collection, model="c")[0] == start(collection)[0] == "c"
    stored = json.loads((collection.folder / "systems.json").read_text())
    assert System(**stored["systems"][1]) == System("c", "c")
