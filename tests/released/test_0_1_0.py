"""What release 0.1.0 stored must open whole."""

import json
from pathlib import Path

import numpy as np
import pytest

import deper_jax
from deper_jax import Persona, Personalizer, Study
from deper_jax.config import label_of
from deper_jax.report.results import RunResult
from tests.released.archives import assert_predicts_as, losses, unpack
from tests.tiny_runs import as_described


@pytest.fixture(autouse=True)
def unpacked(tmp_path, monkeypatch, no_java):
    monkeypatch.chdir(unpack("0.1.0", tmp_path))


def test_a_stopped_run_ends_as_it_did_in_its_release():
    deper_jax.train("stopped/config.json", "stopped")
    np.testing.assert_allclose(losses("stopped"), losses("finished"), rtol=1e-4)
    assert_predicts_as("stopped", "finished")


def test_a_run_starts_from_its_second_stage_and_is_of_the_same_recipe():
    start = {"start_from": "finished/stages/adapter"}
    deper_jax.train(deper_jax.load_config("finished/config.json", start), "new")
    assert_predicts_as("new", "finished")
    assert RunResult.load("new", label_of).recipe == RunResult.load("finished", label_of).recipe


def test_a_finished_run_evaluates_enrols_and_describes():
    deper_jax.evaluate("finished", out="again")
    assert_predicts_as("again", "finished")
    model, persona = Personalizer.load("finished"), Persona.load("newcomer.safetensors")
    enrolled = model.enroll(Study.load("study").trials_of("newcomer"))
    np.testing.assert_allclose(enrolled.embedding, persona.embedding, atol=1e-5)
    for image, text in json.loads(Path("described.json").read_text()).items():
        assert model.describe(f"study/images/{image}", persona) == [as_described(text)]


@pytest.mark.parametrize(
    ("workdir", "start"), [("stopped", ""), ("new", "finished/stages/adapter")]
)
def test_what_is_from_before_steering_is_without_it(workdir, start):
    changes = {"start_from": start, "steering.enabled": True}
    with pytest.raises(deper_jax.DeperError, match=r"steering\.enabled is False"):
        deper_jax.train(deper_jax.load_config("finished/config.json", changes), workdir)
