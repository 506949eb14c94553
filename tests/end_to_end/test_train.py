import json
import shutil
import subprocess
import sys
import time

import jax
import numpy as np
import pytest
from safetensors.numpy import load_file

from deper_jax import DeperError, Personalizer, Study
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.storage.folder import Folder
from deper_jax.storage.log import read_log
from tests.tiny_models import SMOLVLM
from tests.tiny_runs import flags, read_rows, write_rows


def losses(run, stage=None):
    entries = [e for e in read_log(run) if "loss" in e and stage in (None, e["stage"])]
    return [entry["loss"] for entry in entries]


def weights(run, stage):
    return load_file(run / "stages" / stage / "weights.safetensors")


def command(fields, workdir):
    return [sys.executable, "-m", "deper_jax", "train", "--config=base", *flags(fields), workdir]


def test_each_stage_minimises_the_papers_sum(run):
    entries = [entry for entry in read_log(run) if "loss" in entry]
    assert [entry["stage"] for entry in entries] == ["encoder"] * 4 + ["adapter"] * 4
    for e in entries:
        own = e["loss_traj" if e["stage"] == "encoder" else "loss_des"]
        assert e["loss"] == pytest.approx(own + e["loss_cls"] + 0.1 * e["loss_con"], rel=1e-5)


def test_stage_2_trains_only_the_extractor_its_classifier_and_the_adapter(run):
    before, after = weights(run, "encoder"), weights(run, "adapter")
    changed = {name.split(".")[1] for name in before if (before[name] != after[name]).any()}
    assert changed == {"extractor", "classifier", "adapter"}
    assert (before["deper.adapter.word"] == after["deper.adapter.word"]).all()


def test_cuts_are_counted(run):
    cuts = json.loads((run / "run.json").read_text())["cuts"]
    assert cuts["data.max_tokens"] > cuts["model.max_words"] > cuts["model.max_boxes"] == 0


def test_a_killed_run_ends_with_the_same_weights(fields, train, tmp_path):
    longer = {"stages.encoder.steps": 40}
    whole, cut = train(changes=longer), tmp_path / "cut"
    with subprocess.Popen(command(fields | longer, f"--workdir={cut}")) as process:
        while process.poll() is None and not any(e["step"] >= 5 for e in read_log(cut)):
            time.sleep(0.01)
        process.kill()
    assert 5 <= len(losses(cut)) < 40
    train(changes=longer, workdir=cut)
    assert losses(cut) == losses(whole)
    assert (cut / "model.safetensors").read_bytes() == (whole / "model.safetensors").read_bytes()


def test_prefixes_that_are_not_kept_give_the_same_losses(run, train):
    changes = {"cache.prefix_gb": 0, "cache.disk_gb": 0, "stop_after": "adapter"}
    again = train(changes=changes | {"start_from": run / "stages/encoder"})
    np.testing.assert_allclose(losses(again), losses(run, "adapter"), rtol=1e-4)


def test_a_longer_first_stage_resumes_and_the_second_starts_again(copy, run, train, caplog):
    train(changes={"stages.encoder.steps": 40, "stop_after": "adapter"}, workdir=copy)
    assert losses(copy, "encoder")[:4] == losses(run, "encoder")
    assert len(losses(copy, "encoder")) == 40 and len(losses(copy, "adapter")) == 4
    assert losses(copy, "adapter") != losses(run, "adapter")
    assert "adapter stage starts again" in caplog.text


def test_a_moved_run_study_and_backbone_are_the_same_run(copy, fields, run, train, tmp_path):
    paths = ("data.path", "backbone.name")
    train(changes={f: shutil.copytree(fields[f], tmp_path / f) for f in paths}, workdir=copy)
    for name in ("log.jsonl", "model.safetensors", "predictions.jsonl"):
        assert (copy / name).read_bytes() == (run / name).read_bytes()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 1}, "seed is 0 in the run and 1 here"),
        ({"stages.adapter.steps": 3}, "adapter stage has taken 4 steps, not 3"),
    ],
)
def test_another_configs_folder_is_refused(copy, run, train, changes, message):
    with pytest.raises(DeperError, match=message):
        train(changes=changes, workdir=copy)
    assert (copy / "config.json").read_bytes() == (run / "config.json").read_bytes()


def test_another_backbone_is_refused(copy, train, tiny_smolvlm):
    with pytest.raises(DeperError, match="other weights"):
        train(changes={"backbone.name": tiny_smolvlm}, workdir=copy)


def test_an_edited_study_is_refused(copy, study, train, tmp_path):
    table = shutil.copytree(study, tmp_path / "edited") / "descriptions.csv"
    table.write_text(table.read_text().replace("I see", "I saw"))
    with pytest.raises(DeperError, match="study's contents differ"):
        train(changes={"data.path": table.parent}, workdir=copy)


def test_an_edited_config_file_does_not_pass_for_the_runs(copy, train):
    stored = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(stored | {"seed": 1}))
    with pytest.raises(DeperError, match="not what the run was trained with: seed"):
        Personalizer.load(copy)
    (copy / "config.json").unlink()
    with pytest.raises(DeperError, match="seed is 0 in the run"):
        train(changes={"seed": 1}, workdir=copy)


def test_a_folder_whose_run_saved_nothing_is_free_for_another(copy, train):
    shutil.rmtree(copy / "stages")
    (copy / "model.safetensors").unlink()
    train("base:method=zero_shot", workdir=copy)
    assert json.loads((copy / "config.json").read_text())["method"] == "zero_shot"


def test_layers_that_are_computed_again_give_the_same_losses(run, train, monkeypatch):
    monkeypatch.setattr("deper_jax.models.vlm.decoder._ACTIVATIONS", 0)
    jax.clear_caches()
    again = train(changes={"stop_after": "adapter", "start_from": run / "stages/encoder"})
    np.testing.assert_allclose(losses(again), losses(run, "adapter"), rtol=1e-4)


def test_bfloat16_stays_near_float32(run, train):
    nll = [
        json.loads((each / "metrics.json").read_text())["seen"]["nll"]
        for each in (run, train(changes={"backbone.dtype": "bfloat16"}))
    ]
    assert nll[1] != nll[0] and nll[1] == pytest.approx(nll[0], rel=0.02)


def test_a_folder_in_use_or_with_other_files_is_refused(train, tmp_path):
    with Folder(tmp_path).locked(), pytest.raises(DeperError, match="Another process"):
        train(workdir=tmp_path)
    (tmp_path / "config.json").write_text("mine")
    with pytest.raises(DeperError, match="is no run"):
        train(workdir=tmp_path)


def test_a_stage_that_was_trained_otherwise_is_no_start(run, train):
    with pytest.raises(DeperError, match=r"model\.film is True in the run"):
        train("base:ablation=no_film", {"start_from": run / "stages/encoder"})


def test_a_study_without_splits_or_gaze_trains_and_enrols_as_it_was_split(study, train, tmp_path):
    bare = shutil.copytree(study, tmp_path / "bare")
    (bare / "fixations.csv").unlink()
    rows = read_rows(bare / "descriptions.csv")
    write_rows(bare / "descriptions.csv", [{k: r[k] for k in list(r)[:3]} for r in rows])
    run = train(changes={"data.path": bare})
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["seen"]["intersection"] is None and metrics["seen"]["nll"] > 0

    model, subject = (
        Personalizer.load(run),
        json.loads((run / "run.json").read_text())["subjects"][0],
    )
    splits = json.loads((run / "split.json").read_text())[subject]
    trials = Study.load(bare).trials_of(subject)
    training = [trial for trial in trials if splits[trial.name].startswith("train")]
    assert len(training) < len(trials)
    np.testing.assert_array_equal(model.enroll(trials).embedding, model.enroll(training).embedding)


def test_two_overfitted_subjects_each_get_their_own_words(study, train, tmp_path):
    """With real weights: a random backbone cannot be steered by one token."""
    words, pair = {"ann": "the red circle", "bob": "a blue square"}, tmp_path / "pair"
    (pair / "images").mkdir(parents=True)
    names = ("a.png", "copy of a.png")
    for name in names:
        shutil.copyfile(study / "images/scene01.png", pair / "images" / name)
    rows = [
        {"subject": subject, "image": name, "description": text, "split": "train"}
        for subject, text in words.items()
        for name in names
    ]
    write_rows(pair / "descriptions.csv", rows)
    changes = {"data.path": pair, "backbone.name": SMOLVLM, "model.dropout": 0}
    changes |= {"stages.encoder.steps": 30, "stages.encoder.rate": 1e-2}
    changes |= {"stages.adapter.steps": 60, "stages.adapter.rate": 5e-3}
    changes |= {f"stages.{stage}.validate_every": 100 for stage in ("encoder", "adapter")}
    model = Personalizer.load(train(changes=changes))
    for subject, text in words.items():
        persona = model.enroll(Study.load(pair).trials_of(subject))
        assert model.describe(pair / "images/a.png", persona) == [text]
    used, fresh = model._model.method.generator.backbone, Backbone.load(SMOLVLM)
    jax.tree.map(np.testing.assert_array_equal, used.decoder, fresh.decoder)
