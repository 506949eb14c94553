"""What release 0.1.0 stored must open whole.

The archive holds a study, two tiny pretrained models, one run both `stopped` half way through its
second stage and `finished`, and a persona. It is never to be made again by later code.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from deper_jax.configs.deper_cpu import STEERING

import deper_jax
from deper_jax import Persona, Personalizer, Study
from deper_jax.report.results import RunResult
from deper_jax.training.log import read_log
from deper_jax.training.upgrades import keep_run_settings
from tests.tiny_runs import read_lines

# Those of deper_cpu's new defaults that these runs' commands did not override.
TODAYS = {
    field: STEERING[field]
    for field in ("steering.enabled", "steering.rate", "stages.adapter.encoder_trials")
}


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch, no_java):
    with tarfile.open(Path(__file__).parents[1] / "released/0.1.0.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    monkeypatch.chdir(tmp_path)


def assert_predicts_as_released(folder):
    found, stored = (read_lines(Path(f, "predictions.jsonl")) for f in (folder, "finished"))
    assert len(found) == 10
    for new, old in zip(found, stored, strict=True):
        assert new == old | {"nll": pytest.approx(old["nll"], rel=1e-4)}


@pytest.mark.parametrize("defaults", [{}, TODAYS], ids=["stored", "deper_cpu"])
def test_a_stopped_run_ends_as_it_did_in_its_release(defaults, caplog):
    config = deper_jax.load_config("stopped/config.json", defaults)
    deper_jax.train(deper_jax.load_config(config, {"stop_after": "encoder"}), "stopped")
    deper_jax.train(config, "stopped")
    assert caplog.text.count("keeps its own settings") == 2 * bool(defaults)
    found, stored = (
        [entry["loss"] for entry in read_log(Path(run)) if "loss" in entry]
        for run in ("stopped", "finished")
    )
    np.testing.assert_allclose(found, stored, rtol=1e-4)
    assert_predicts_as_released("stopped")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"steering.enabled": True}, "steering.enabled is False"),
        (TODAYS | {"stages.adapter.rate": 0.5}, "stages.adapter.rate is 0.0005"),
    ],
)
def test_a_change_that_is_no_new_default_is_still_refused(changes, cause):
    with pytest.raises(deper_jax.DeperError, match=cause):
        deper_jax.train(deper_jax.load_config("stopped/config.json", changes), "stopped")


@pytest.mark.parametrize("given", [{}, {"stages.adapter.steps": 40}])
def test_deper_cpu_goes_back_to_its_former_defaults_and_no_further(given):
    stored = deper_jax.load_config("token_cpu", given | {"name": "deper_cpu"}).to_dict()
    config = deper_jax.load_config("deper_cpu")
    keep_run_settings(config, {k: v for k, v in stored.items() if k != "steering"}, "run")
    stored["stages"]["adapter"]["steps"] = 80 if given else 300
    assert config.to_dict() == stored


def test_a_run_starts_from_its_second_stage_and_stays_without_steering():
    start = TODAYS | {"start_from": "finished/stages/adapter"}
    deper_jax.train(deper_jax.load_config("finished/config.json", start), "new")
    assert_predicts_as_released("new")
    old, new = (RunResult.load(run).recipe for run in ("finished", "new"))
    assert new.items() >= old.items() and not any("steering" in field for field in new)


def test_a_finished_run_evaluates_enrols_and_describes():
    deper_jax.evaluate("finished", out="again")
    assert_predicts_as_released("again")
    model, persona = Personalizer.load("finished"), Persona.load("newcomer.safetensors")
    enrolled = model.enroll(Study.load("study").trials_of("newcomer"))
    np.testing.assert_allclose(enrolled.embedding, persona.embedding, atol=1e-5)
    for image, text in json.loads(Path("described.json").read_text()).items():
        assert model.describe(f"study/images/{image}", persona) == [text]


def test_a_stage_from_before_a_field_existed_has_that_fields_default():
    changes = {"start_from": "finished/stages/adapter", "steering.enabled": True}
    with pytest.raises(deper_jax.DeperError, match=r"steering\.enabled is False"):
        deper_jax.train(deper_jax.load_config("finished/config.json", changes), "new")
