import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import deper_jax
from deper_jax.cli.main import main
from deper_jax.data.study.trial import Trial
from deper_jax.deper.predictions import others
from tests.tiny_runs import read_lines, read_rows, write_rows


def test_every_test_trial_is_scored_once_in_its_group(run, study):
    lines, rows = read_lines(run / "predictions.jsonl"), read_rows(study / "descriptions.csv")
    assert [(line["subject"], line["image"], line["reference"]) for line in lines] == [
        (row["subject"], row["image"], row["description"]) for row in rows if row["split"] == "test"
    ]
    assert {line["subject"] for line in lines if line["group"] == "unseen"} == {
        "casual",
        "newcomer",
    }
    assert "newcomer" in (run / "report.html").read_text()


def test_a_score_is_a_number_or_has_a_reason(run):
    metrics = json.loads((run / "metrics.json").read_text())
    for name, chance in (("seen", 1 / 3), ("unseen", 1 / 2)):
        group = metrics[name]
        assert all(key in group["reasons"] for key, value in group.items() if value is None)
        assert all(0 <= group[key] <= 1 for key in ("subject_f1", "intersection", "own_wins"))
        assert group["subject_f1_chance"] == chance


def test_the_predictions_file_scores_as_the_run_did(run):
    seen = json.loads((run / "metrics.json").read_text())["seen"]
    again = deper_jax.score(run / "predictions.jsonl", group="seen")
    for key in ("bleu1", "meteor", "cider", "oss", "cls", "nll", "own_wins"):
        assert again[key] == seen[key]


def test_nll_and_own_wins_are_those_of_the_reference_model(run, study, tiny_qwen2vl):
    model, trials = deper_jax.Personalizer.load(run), deper_jax.Study.load(study)
    method = model._model.method
    reference = transformers.Qwen2VLForConditionalGeneration.from_pretrained(tiny_qwen2vl)

    def nll(line, subject):
        persona = model.enroll(trials.trials_of(subject))
        prompt, soft, *_ = method.requests(study / "images" / line["image"], [persona])[0]
        reply = method.backbone.chat.encode_reply(line["reference"])[:8]
        ids = torch.tensor([*prompt.ids, *prompt.tail, *reply])
        x = reference.get_input_embeddings()(ids.clip(0)).detach()
        x[ids < 0] = torch.tensor(np.vstack([prompt.features, soft]))
        later = prompt.positions.max() + 1 + np.arange(len(ids) - len(prompt.ids))
        positions = torch.tensor(np.vstack([prompt.positions, np.tile(later, (3, 1)).T]).T)
        labels = torch.where(torch.arange(len(ids)) >= len(ids) - len(reply), ids, -100)
        out = reference(inputs_embeds=x[None], position_ids=positions[:, None], labels=labels[None])
        return out.loss.item()

    for line in read_lines(run / "predictions.jsonl")[:2]:
        losses = {subject: nll(line, subject) for subject in ("terse", "vivid", "focused")}
        own = losses.pop(line["subject"])
        assert line["nll"] == pytest.approx(own, abs=1e-4)
        assert line["own_wins"] == np.mean([loss > own for loss in losses.values()])


def test_the_others_are_eight_and_those_of_the_same_image_come_first():
    group = [f"p{number}" for number in range(30)]
    peers = [Trial(image=None, description="", subject=s) for s in ("p0", "p5", "p9", "outsider")]
    chosen = others(peers[0], peers, group, seed=0)
    assert set(chosen[:2]) == {"p5", "p9"} and len(set(chosen) - {"p0", "outsider"}) == 8
    assert chosen == others(peers[0], peers[::-1], group[::-1], seed=0)


@pytest.mark.parametrize("has_split", [True, False])
def test_in_another_study_everyone_is_unseen(copy, run, study, tmp_path, no_java, has_split):
    other = shutil.copytree(study, tmp_path / "other")
    rows = read_rows(other / "descriptions.csv")
    if not has_split:
        write_rows(other / "descriptions.csv", [{k: r[k] for k in list(r)[:3]} for r in rows])
    assert main(["evaluate", str(copy), "--data", str(other)]) == 0
    (file,) = copy.glob("evaluations/other-*/metrics.json")
    metrics = json.loads(file.read_text())
    trained = {(r["subject"], r["image"]) for r in rows if r["split"] == "train"}
    scored = {(r["subject"], r["image"]) for r in read_lines(file.with_name("predictions.jsonl"))}
    assert not trained & scored
    assert len(scored) + metrics["settings"]["trained_on"] == (10 if has_split else 4)
    assert metrics["seen"]["cider"] is None and metrics["seen"]["reasons"]["cider"]
    assert (copy / "metrics.json").read_bytes() == (run / "metrics.json").read_bytes()


def test_validation_and_refined_results_go_beside_the_runs_own(copy, no_java, capsys):
    metrics = deper_jax.evaluate(copy, split="val", refine=True)
    assert metrics["settings"]["split"] == "val" and metrics["seen"]["counts"]["rows"] == 3
    assert main(["table", str(copy), str(copy / "evaluations/val-refined")]) == 0
    assert f"{metrics['seen']['own_wins']:.3f}" in capsys.readouterr().out


def test_a_limit_on_trials_keeps_images_together_and_is_recorded(run, train):
    few = train(changes={"evaluation.max_trials": 5, "start_from": run / "stages/adapter"})
    assert len({line["image"] for line in read_lines(few / "predictions.jsonl")}) == 1
    assert json.loads((few / "metrics.json").read_text())["settings"]["left_out"] == 5


@pytest.mark.parametrize(
    "name", ["config.json", "metrics.json", "predictions.jsonl", "report.html", "run.json"]
)
def test_out_replaces_no_one_elses_file(run, tmp_path, name):
    (tmp_path / name).write_text('{"image": "mine"}')
    with pytest.raises(deper_jax.DeperError, match="would be lost"):
        deper_jax.evaluate(run, out=tmp_path)
    with pytest.raises(deper_jax.DeperError, match="is a file"):
        deper_jax.evaluate(run, out=tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ['{"image": "mine"}']


def test_out_replaces_an_earlier_evaluation_but_no_file_that_was_put_there(run, tmp_path, no_java):
    deper_jax.evaluate(run, out=tmp_path, split="val")
    assert deper_jax.evaluate(run, out=tmp_path)["settings"]["split"] == "test"
    (tmp_path / "report.html").write_text("<h1>My own</h1>")
    with pytest.raises(deper_jax.DeperError, match=r"report\.html that would be lost"):
        deper_jax.evaluate(run, out=tmp_path)


def test_training_trials_are_not_scored_under_other_names(run, study, tmp_path, no_java):
    """The pictures are saved anew, the people are renamed, and the words are in capitals."""
    other = tmp_path / "other"
    (other / "images").mkdir(parents=True)
    for picture in (study / "images").iterdir():
        Image.open(picture).save(other / "images" / f"{picture.stem}.bmp")
    own = read_rows(study / "descriptions.csv")
    swapped = {"train": "test", "test": "support", "val": "test", "support": "support"}
    rows = [
        {"subject": f"x{r['subject']}", "image": r["image"].replace("png", "bmp")}
        | {"description": r["description"].upper(), "split": swapped[r["split"]]}
        for r in own
    ]
    write_rows(other / "descriptions.csv", rows)
    metrics = deper_jax.evaluate(run, other, tmp_path / "out")
    splits = [row["split"] for row in own]
    assert metrics["settings"]["trained_on"] == splits.count("train") == 9
    assert len(read_lines(tmp_path / "out/predictions.jsonl")) == splits.count("val")

    write_rows(
        other / "descriptions.csv", [r for r, s in zip(rows, splits, strict=True) if s != "val"]
    )
    with pytest.raises(deper_jax.DeperError, match="was trained on all 9 test trials"):
        deper_jax.evaluate(run, other, tmp_path / "out")


def test_a_folder_that_is_no_finished_run_is_refused(copy, tmp_path):
    with pytest.raises(deper_jax.DeperError, match="is not a run"):
        deper_jax.evaluate(tmp_path)
    (copy / "model.safetensors").unlink()
    with pytest.raises(deper_jax.DeperError, match="has not finished"):
        deper_jax.evaluate(copy)
