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
from deper_jax.training.log import read_log
from tests.workflows.tiny_runs import read_lines


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch, no_java):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    monkeypatch.chdir(tmp_path)


def assert_predicts_as_released(folder):
    found, stored = (read_lines(Path(f, "predictions.jsonl")) for f in (folder, "finished"))
    assert len(found) == 10
    for new, old in zip(found, stored, strict=True):
        assert new == old | {"nll": pytest.approx(old["nll"], rel=1e-4)}


@pytest.mark.parametrize("todays_defaults", [{}, STEERING], ids=["stored", "deper_cpu"])
def test_a_stopped_run_ends_as_it_did_in_its_release(todays_defaults, caplog):
    deper_jax.train(deper_jax.load_config("stopped/config.json", todays_defaults), "stopped")
    assert ("keeps its own settings" in caplog.text) == bool(todays_defaults)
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
        (STEERING | {"stages.adapter.rate": 0.5}, "stages.adapter.rate is 0.0005"),
    ],
)
def test_a_change_that_is_no_new_default_is_still_refused(changes, cause):
    with pytest.raises(deper_jax.DeperError, match=cause):
        deper_jax.train(deper_jax.load_config("stopped/config.json", changes), "stopped")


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
