import importlib

import ml_dtypes
import numpy as np
import pytest

from deper_jax import DeperError, Study
from deper_jax.data.study.simulated import draw_study
from deper_jax.training.dataset import Rows
from deper_jax.training.feed import feed


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path / "cache"))
    draw_study(tmp_path / "study")
    return tmp_path / "study"


def assert_holds(rows, study):
    def fields(t):
        return t.subject, t.image, t.description, t.fixations.tolist(), t.boxes.tolist()

    assert [fields(row) for row in rows] == [fields(trial) for trial in study.trials]


def test_the_dataset_follows_an_edited_study_and_prints_nothing(folder, capsys):
    assert_holds(Rows(Study.load(folder)), Study.load(folder))
    table = folder / "descriptions.csv"
    table.write_text(table.read_text().replace("I see", "Ík zie"), encoding="utf-8")
    assert_holds(Rows(Study.load(folder)), Study.load(folder))
    assert capsys.readouterr().out == ""


def test_a_damaged_dataset_is_built_again(folder, tmp_path):
    study = Study.load(folder)
    Rows(study)
    (file,) = (tmp_path / "cache").rglob("*.tfrecord-*")
    file.write_bytes(file.read_bytes()[:999])
    assert_holds(Rows(study), study)


class Counting:
    def __init__(self):
        self.asked = []

    def batch(self, index, rows):
        self.asked.append(index)
        if index == 50:
            raise DeperError("a.png is damaged")
        return {"x": np.full(index, rows[0], ml_dtypes.bfloat16)}


def test_batches_keep_their_order_shape_and_type():
    batches = [batch["x"] for batch in feed([7], Counting(), range(1, 4))]
    assert [batch.tolist() for batch in batches] == [[7], [7, 7], [7, 7, 7]]
    assert all(batch.dtype == ml_dtypes.bfloat16 for batch in batches)


def test_an_error_arrives_as_itself_after_the_batches_before_it():
    batches = feed([7], Counting(), range(48, 60))
    assert [len(next(batches)["x"]) for _ in range(2)] == [48, 49]
    with pytest.raises(DeperError, match=r"a\.png is damaged"):
        next(batches)


def test_closing_stops_the_gathering():
    task = Counting()
    batches = feed([7], task, range(40))
    next(batches), next(batches)
    batches.close()
    assert len(task.asked) < 10


def test_tensorflow_is_told_to_see_no_accelerator(monkeypatch):
    told = {}
    monkeypatch.setattr("tensorflow.config.set_visible_devices", lambda d, k: told.update({k: d}))
    importlib.reload(importlib.import_module("deper_jax.training.tensorflow_setup"))
    assert told == {"GPU": [], "TPU": []}
