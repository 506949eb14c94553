"""Every config, method and ablation takes a few steps, and does what it says."""

import json

import numpy as np
import pytest
from deper_jax.configs.options import ABLATIONS
from safetensors.numpy import load_file

from deper_jax import DeperError, Personalizer, Study
from deper_jax.storage.log import read_log
from tests.tiny_runs import read_lines

QUICK = {"stop_after": "adapter"}
EVALUATED = ("text_only", "16_tokens")  # These change the shapes that evaluation meets.


def steps(run, stage):
    return [entry for entry in read_log(run) if entry["stage"] == stage and "loss" in entry]


def weights(run, stage="adapter"):
    return load_file(run / "stages" / stage / "weights.safetensors")


@pytest.mark.parametrize(
    "config",
    [
        "coco_ln",
        "flickr30k_ln",
        "kollenda",
        "he",
        "yfcc",
        "deper_cpu",
        "demo",
        "starter",
        "he:local",
    ],
)
def test_every_config(train, config):
    run = train(config, QUICK | {"data.unseen": None})
    assert [len(steps(run, stage)) for stage in ("encoder", "adapter")] == [4, 4]


@pytest.mark.parametrize(
    ("ablation", "removed"),
    [
        ("text_only", ("inputs.boxes.", "encoder.trajectory.", "deper.decoder.")),
        ("no_duration_order", ()),
        ("no_reconstruction", ("deper.decoder.",)),
        ("no_dual_context", ()),
        ("no_z_traj", ("decoder.latent.", ".latent_attention.")),
        ("no_contrastive", ()),
        ("no_film", (".film.",)),
        ("16_tokens", ()),
        ("offset_cut", ()),
    ],
)
def test_every_ablation(run, train, ablation, removed):
    assert len(ABLATIONS) == 9
    ablated = train(f"base:ablation={ablation}", {} if ablation in EVALUATED else QUICK)
    kept = {name for name in weights(run) if not any(part in name for part in removed)}
    assert set(weights(ablated)) == kept
    assert steps(ablated, "encoder")[-1]["loss"] != steps(run, "encoder")[-1]["loss"]
    last, weight = steps(ablated, "adapter")[-1], 0 if ablation == "no_contrastive" else 0.1
    assert last["loss"] == pytest.approx(
        last["loss_des"] + last["loss_cls"] + weight * last["loss_con"], rel=1e-5
    )
    assert len(weights(ablated)["deper.extractor.queries"]) == (16 if "16" in ablation else 1)


def test_lambda_weighs_the_contrastive_loss(run, train):
    heavy = steps(train(changes={"loss.contrastive": 1, "stop_after": "encoder"}), "encoder")[0]
    light = steps(run, "encoder")[0]
    assert heavy["loss"] - light["loss"] == pytest.approx(0.9 * light["loss_con"], rel=1e-4)


def test_k_seen_limits_a_seen_persona_and_needs_no_training(run, study, train):
    one = train(changes={"data.k_seen": 1, "start_from": run / "stages/adapter"})
    trials = Study.load(study).trials_of("vivid")
    np.testing.assert_array_equal(
        Personalizer.load(one).enroll(trials).embedding,
        Personalizer.load(run).enroll(trials[:1]).embedding,
    )
    assert not list(read_log(one))


def test_zero_shot_gives_everyone_the_same(train):
    run = train("base:method=zero_shot")
    lines = read_lines(run / "predictions.jsonl")
    assert len({(line["image"], line["prediction"]) for line in lines}) == 2
    seen = json.loads((run / "metrics.json").read_text())["seen"]
    assert seen["cls"] == pytest.approx(seen["cls_chance"]) and seen["own_wins"] is None


def test_few_shot_puts_the_support_trials_in_the_prompt(study, train, tmp_path):
    run = train("base:method=few_shot", {"data.k_support": 2, "data.max_tokens": 99})
    model, trials = Personalizer.load(run), Study.load(study).trials_of("newcomer")
    persona, method = model.enroll(trials), model._model.method
    prompt = method.requests(trials[-1].image, [persona])[0].prompt
    text = method.backbone.chat.decode(prompt.ids[prompt.ids >= 0].tolist())
    assert [trial.description in text for trial in trials[:3]] == [True, True, False]
    assert text.count("Trajectory: [[") == 1  # The first scene has no gaze.
    assert len(prompt.features) == 3 * len(method.inputs.frozen.image_tokens(trials[0].image)[0])
    assert all(line["own_wins"] is not None for line in read_lines(run / "predictions.jsonl"))
    with pytest.raises(DeperError, match="own text and gaze"):
        persona.save(tmp_path / "persona")


def test_prompt_tuning_learns_a_token_for_each_subject_and_tunes_a_new_one(study, train):
    run = train("base:method=prompt_tuning")
    model, people, table = Personalizer.load(run), Study.load(study), weights(run, "tokens")
    tokens = table["shared"] + table["own"]
    assert len(np.unique(tokens, axis=0)) == 3
    np.testing.assert_array_equal(model.enroll(people.trials_of("vivid")).embedding, tokens[2])
    tuned = model.enroll(people.trials_of("newcomer")).embedding
    assert not np.allclose(tuned, tokens.mean(axis=0))


def test_lora_changes_the_backbone_that_speaks_and_refines(run, study, train, caplog):
    lora = train("base:method=lora", {"lora.rate": 0.05, "start_from": run / "stages/encoder"})
    ours, plain = steps(lora, "adapter"), steps(run, "adapter")
    assert ours[0]["loss"] == pytest.approx(plain[0]["loss"], rel=1e-4)
    assert ours[-1]["loss_des"] < plain[-1]["loss_des"] - 0.05
    nll = [json.loads((r / "metrics.json").read_text())["seen"]["nll"] for r in (lora, run)]
    assert nll[0] < nll[1] - 0.05

    model, trials = Personalizer.load(lora), Study.load(study).trials_of("newcomer")[:3]
    with caplog.at_level("INFO", "deper_jax"):
        persona, method = model.enroll(trials, refine=True), model._model.method
    requests = method.requests(trials[-1].image, [persona])
    (loss,) = method.generator.losses(requests, [method.inputs.reply(trials[-1])])
    assert float(caplog.messages[-1].split()[-1][:-1]) == pytest.approx(loss, abs=1e-3)


def test_steering_starts_as_the_papers_model_and_then_speaks_and_refines(run, study, train, caplog):
    rates = {"steering.rate": 0.01, "steering.shared_rate": 0.05, "steering.enabled": True}
    steered = train("base", rates | {"start_from": run / "stages/encoder"})
    ours, plain = steps(steered, "adapter"), steps(run, "adapter")
    assert ours[0]["loss"] == pytest.approx(plain[0]["loss"], rel=1e-4)
    nll = [json.loads((r / "metrics.json").read_text())["seen"]["nll"] for r in (steered, run)]
    assert nll[0] < nll[1] - 0.05

    model, people = Personalizer.load(steered), Study.load(study)
    trials = people.trials_of("newcomer")[:3]
    with caplog.at_level("INFO", "deper_jax"):
        persona, method = model.enroll(trials, refine=True), model._model.method
    held_out = float(caplog.messages[-1].split()[-1][:-1])
    own, other = method.requests(
        trials[-1].image, [persona, model.enroll(people.trials_of("vivid"))]
    )
    assert not np.allclose(own.shifts, other.shifts)
    (loss,) = method.generator.losses([own], [method.inputs.reply(trials[-1])])
    assert held_out == pytest.approx(loss, abs=1e-3)


def test_a_steered_runs_first_stage_serves_a_run_without(run, train, tmp_path):
    first = train("base", {"steering.enabled": True, "stop_after": "encoder"}, tmp_path / "first")
    plain = train("base", QUICK | {"start_from": first / "stages/encoder"})
    assert set(weights(plain)) == set(weights(run))


def test_a_papers_config_stops_on_a_study_without_its_unseen_people(train, tmp_path):
    with pytest.raises(
        DeperError, match=r"data\.unseen names subjects who are not in .*unseen=none"
    ):
        train("coco_ln")
    assert not (tmp_path / "run/run.json").exists()
