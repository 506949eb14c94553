"""An experiment is added by its registration alone, and every verb then works on it."""

import json

import jax
import numpy as np

import deper_jax
from deper_jax.cli.main import main
from deper_jax.config import EXPERIMENTS, Registration
from deper_jax.plan import plan_on
from tests import toy_experiment


def test_a_toy_experiment_trains_resumes_evaluates_and_plans(tmp_path, monkeypatch, capsys):
    parts = "tests.toy_experiment:LineExperiment", "tests.toy_experiment:get_config"
    monkeypatch.setitem(EXPERIMENTS, "line", Registration(*parts))
    x = np.linspace(-1, 1, 40)
    np.savetxt(points := tmp_path / "points.txt", np.column_stack([x, 2 * x + 1]))
    run = tmp_path / "run"
    command = ["train", f"--config={toy_experiment.__file__}", f"--config.data.path={points}"]

    assert main([*command, f"--workdir={run}", "--config.stages.fit.steps=5"]) == 0
    assert main([*command, f"--workdir={run}"]) == 0
    printed = capsys.readouterr()
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["test"]["error"] < 0.1 and f"{metrics['test']['error']:.3f}" in printed.out
    assert (
        "goes on from step 5 of 60" in printed.err and "error" in (run / "report.html").read_text()
    )

    for _ in range(2):
        assert deper_jax.evaluate(run, out=tmp_path / "again") == metrics
    assert main(["table", str(run)]) == 0 and "error" in capsys.readouterr().out
    plan = plan_on(deper_jax.load_config(run / "config.json"), jax.devices(), 2**30)
    assert plan["fits"] and [(p["name"], p["batch"]) for p in plan["programs"]] == [
        ("fit stage", 16)
    ]
