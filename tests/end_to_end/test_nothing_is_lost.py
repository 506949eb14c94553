"""Ordinary things that people do to a run or its study lose no work and give no wrong figure."""

import json
import shutil
from unittest import mock

import numpy as np
import pytest

import deper_jax
from deper_jax import Personalizer, Study
from deper_jax.config import label_of
from deper_jax.deper.stages.adapter import AdapterStage
from deper_jax.report.results import RunResult
from tests.tiny_runs import read_rows, write_rows

SHARED = ("config.json", "run.json", "model.safetensors")


def test_a_run_that_is_trained_further_keeps_its_personas_and_names_its_weights(
    copy, run, study, train
):
    before, trials = Personalizer.load(run), Study.load(study).trials_of("vivid")
    persona, longer = before.enroll(trials), {"stages.adapter.steps": 8}
    first = json.loads((run / "metrics.json").read_text())["settings"]["weights"]
    assert (first["id"], first["steps"]) == (persona.model_id, {"encoder": 4, "adapter": 4})

    interrupted = mock.patch.object(AdapterStage, "validation", side_effect=KeyboardInterrupt)
    with interrupted, pytest.raises(KeyboardInterrupt):
        train(changes=longer, workdir=copy)
    assert json.loads((copy / "config.json").read_text())["stages"]["adapter"]["steps"] == 8
    assert deper_jax.evaluate(copy)["settings"]["weights"] == first
    assert RunResult.load(copy, label_of).recipe == RunResult.load(run, label_of).recipe

    second = deper_jax.train(copy / "config.json", copy)["settings"]["weights"]
    assert second["steps"]["adapter"] == 8 and second["id"] != first["id"]
    after = Personalizer.load(copy)
    assert after.describe(trials[0].image, persona) == before.describe(trials[0].image, persona)
    assert after.check(persona, trials).nll == before.check(persona, trials).nll
    assert after.enroll(trials).model_id == second["id"]


def test_a_study_whose_rows_were_sorted_is_the_same_study(copy, run, study, train, tmp_path):
    other = shutil.copytree(study, tmp_path / "sorted")
    for table, column in {"descriptions.csv": "description", "fixations.csv": "x"}.items():
        write_rows(other / table, sorted(read_rows(other / table), key=lambda row: row[column]))
    train(changes={"data.path": other}, workdir=copy)
    for name in ("model.safetensors", "predictions.jsonl", "split.json"):
        assert (copy / name).read_bytes() == (run / name).read_bytes()
    model = Personalizer.load(copy)
    model._model.method.config.data.k_support = 1
    first, second = (model.enroll(Study.load(s).trials_of("newcomer")) for s in (study, other))
    np.testing.assert_array_equal(first.embedding, second.embedding)


def test_what_is_shared_holds_no_path_and_describes(run, fields, study, tmp_path):
    above = str(study.parent).encode()
    for name in (*SHARED, "metrics.json", "report.html", "stages/adapter/weights.safetensors"):
        assert above not in (run / name).read_bytes(), name
    for name in SHARED:
        shutil.copy(run / name, tmp_path)
    with pytest.raises(deper_jax.DeperError, match=r"set backbone\.name in the run's config\.json"):
        Personalizer.load(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    config["backbone"]["name"] = fields["backbone.name"]
    (tmp_path / "config.json").write_text(json.dumps(config))
    image = study / "images/scene12.png"
    assert Personalizer.load(tmp_path).describe(image) == Personalizer.load(run).describe(image)


def test_a_runs_paths_leave_room_for_a_workdir_on_windows(run):
    """While it saves, Orbax adds a suffix to two folders and one to a file."""
    longest = max(len(str(path.relative_to(run))) for path in run.rglob("*"))
    while_saving = 2 * len(".orbax-checkpoint-tmp") + len(".__lock") + len("00000")
    assert 100 + longest + while_saving < 260
