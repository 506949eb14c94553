"""Subject F1 on the test trials, for a run that stopped after stage 1."""

import sys
from pathlib import Path
from typing import Any

from benchmarks.sweep.samples import statistics_of, write_rows
from deper_jax.data.files import write_json
from deper_jax.data.study.study import Study
from deper_jax.deper.evaluation import enrol_groups
from deper_jax.deper.frozen import FrozenModels
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.methods import DeperMethod
from deper_jax.deper.trained import TrainedModel
from deper_jax.storage.persona import Persona
from deper_jax.storage.run import Run


def identify(out: Path, folder: Path) -> None:
    run = Run.open(folder)
    config, study = run.config, Study.load(run.config.data.path)
    inputs = TrialInputs(config, FrozenModels.load(config, run, config.cache.disk_gb))
    weights, _ = run.stage("encoder").load()
    method, trials = DeperMethod(inputs, run.record["subjects"], weights), run.split_of(study)
    anyone = Persona(embedding=method.embed(trials[:1], False), model_id="", model_name="")
    metrics: dict[str, Any] = {"settings": {"split": "test", "data": study.digest[:16]}}
    rows = []
    for group in enrol_groups(TrainedModel(run, method, anyone), trials, "test"):
        if tested := [t for t in trials if t.split == "test" and t.subject in group.personas]:
            own = [
                {"group": group.name, "image": t.name, "scene": t.scene, "subject": t.subject}
                | {"guess": guess}
                for t, guess in zip(tested, group.identify(method.read(tested)), strict=True)
            ]
            f1, chance = statistics_of(own, "subject_f1").total(), 1 / len(group.personas)
            metrics[group.name] = {"subject_f1": f1, "subject_f1_chance": chance}
            rows += own
    write_rows(out, rows)
    write_json(out / "metrics.json", metrics)
    write_json(out / "config.json", run.fields)


if __name__ == "__main__":
    identify(*map(Path, sys.argv[1:]))
