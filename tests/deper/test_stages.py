import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from deper_jax import DeperError, Trial, load_config
from deper_jax.deper.stages import adapter as adapter_stage


def stage(rows, monkeypatch, encoder_trials=1):
    """An adapter stage whose batches hold the trials' indices in place of their arrays."""
    trials = [
        Trial(image=Path(image), name=image, description=str(row), subject=subject, split=split)
        for row, (subject, image, split) in enumerate(rows)
    ]

    def indices(some):
        return np.array([int(trial.description) for trial in some])

    monkeypatch.setattr(adapter_stage, "TargetReader", lambda *_: lambda groups, *_: groups)
    frozen = SimpleNamespace(backbone=SimpleNamespace(decoder=None))
    config = load_config("deper_cpu", {"stages.adapter.encoder_trials": encoder_trials})
    inputs = SimpleNamespace(config=config, frozen=frozen, for_encoder=indices)
    seen = sorted({trial.subject for trial in trials if trial.split == "train"})
    return adapter_stage.AdapterStage(inputs, trials, seen), trials


@pytest.mark.parametrize("count", [1, 3])
def test_deper_reads_other_training_trials_of_the_targets_subject(monkeypatch, count):
    splits = {"a": "train", "b": "train", "c": "train", "d": "val", "e": "test"}
    rows = [(subject, *pair) for subject in "pqr" for pair in splits.items()]
    adapter, trials = stage([*rows, ("u", "a", "support"), ("u", "d", "val")], monkeypatch, count)
    for split, batches in {
        "train": [adapter.batch(index) for index in range(10)],
        "val": list(adapter.validation()),
    }.items():
        pairs = [
            (target, trials[row])
            for batch in batches
            for group, others in zip(batch.targets, batch.others, strict=True)
            for target, rows in zip(group, others, strict=False)
            for row in rows
        ]
        assert {batch.others.shape[2] for batch in batches} == {count}
        assert {target.subject for target, _ in pairs} == set("pqr")
        for target, other in pairs:
            assert (target.split, other.split) == (split, "train")
            assert other.subject == target.subject and other.name != target.name


def test_a_subject_with_one_training_trial_is_left_out_aloud(monkeypatch, caplog):
    adapter, _ = stage([(*pair, "train") for pair in ("pa", "pb", "qa")], monkeypatch)
    assert {t.subject for group in adapter.batch(0).targets for t in group} == {"p"}
    assert "only one training trial, such as q" in caplog.text
    with pytest.raises(DeperError, match="no subject has two"):
        stage([("p", "a", "train"), ("q", "b", "train")], monkeypatch)


def test_models_and_steps_import_without_the_data_libraries():
    absent = ("tensorflow", "spacy", "nltk", "ml_collections", "torch", "chardet", "openpyxl")
    absent += ("pillow_heif", "pi_heif", "tabulate", "msgspec", "pycocoevalcap")
    program = f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
    program += "import deper_jax.deper.methods, deper_jax.training.loop"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
