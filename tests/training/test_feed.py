import importlib
import tempfile

import ml_dtypes
import numpy as np
import pytest

from deper_jax import DeperError, Study
from deper_jax.data.study.simulated import draw_study
from deper_jax.training.dataset import TrialRecords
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


def test_the_dataset_holds_the_study_prints_nothing_and_leaves_nothing(
    folder, tmp_path, monkeypatch, capsys
):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    table = folder / "descriptions.csv"
    table.write_text(table.read_text().replace("I see", "Ík zie"), encoding="utf-8")
    assert_holds(TrialRecords(Study.load(folder).trials), Study.load(folder))
    assert capsys.readouterr().out == ""
    assert not [p for name in ("temporary", "cache") for p in tmp_path.glob(f"{name}/**/*.*")]


class Counting:
    def __init__(self):
        self.asked = []

    def __call__(self, index):
        self.asked.append(index)
        if index == 50:
            raise DeperError("a.png is damaged")
        return {"x": np.full(index, 7, ml_dtypes.bfloat16)}


def test_batches_keep_their_order_shape_and_type():
    batches = [batch["x"] for batch in feed(Counting(), range(1, 4))]
    assert [batch.tolist() for batch in batches] == [[7], [7, 7], [7, 7, 7]]
    assert all(batch.dtype == ml_dtypes.bfloat16 for batch in batches)


def test_an_error_arrives_as_itself_after_the_batches_before_it():
    batches = feed(Counting(), range(48, 60))
    assert [len(next(batches)["x"]) for _ in range(2)] == [48, 49]
    with pytest.raises(DeperError, match=r"a\.png is damaged"):
        next(batches)


def test_closing_stops_the_gathering():
    batch = Counting()
    batches = feed(batch, range(40))
    next(batches), next(batches)
    batches.close()
    assert len(batch.asked) < 20


def test_tensorflow_is_told_to_see_no_accelerator(monkeypatch):
    told = {}
    monkeypatch.setattr("tensorflow.config.set_visible_devices", lambda d, k: told.update({k: d}))
    importlib.reload(importlib.import_module("deper_jax.training.tensorflow_setup"))
    assert told == {"GPU": [], "TPU": []}
