"""Scores a run's `val` trials under their own personas alone: a fifth of an evaluation's work."""

import itertools
import sys
from pathlib import Path

from benchmarks.sweep.samples import write_rows
from benchmarks.sweep.steps.scores import rows_of_people
from deper_jax.cli.process import keep_freed_memory
from deper_jax.data.study.study import Study
from deper_jax.deper.evaluation import enrol_groups
from deper_jax.deper.frozen import FrozenModels
from deper_jax.deper.trained import TrainedModel
from deper_jax.metrics.scorer import Row, Scorer
from deper_jax.storage.run import Run


def score_held_out(out: Path, folder: Path) -> None:
    run = Run.open(folder)
    model = TrainedModel.of(
        run, frozen=FrozenModels.load(run.config, run, run.config.cache.disk_gb)
    )
    method, study, rows = model.method, Study.load(model.run.config["data"]["path"]), []
    held_out = sorted((t for t in study.trials if t.split == "val"), key=lambda t: t.name)
    with Scorer(language=method.config.evaluation.language) as scorer:
        for group in enrol_groups(model, study.trials, "val"):
            trials, requests = [t for t in held_out if t.subject in group.personas], []
            for image, peers in itertools.groupby(trials, lambda trial: trial.image):
                requests += method.requests(image, [group.personas[t.subject] for t in peers])
            replies = method.generator.generate(requests, method.config.evaluation.max_tokens)
            losses = method.generator.losses(requests, list(map(method.inputs.reply, trials)))
            said = [
                Row(
                    image=trial.name,
                    prediction=reply.text,
                    references=(trial.description,),
                    subject=trial.subject,
                    scene=trial.scene,
                    values={"nll": nll},
                )
                for trial, reply, nll in zip(trials, replies, losses.tolist(), strict=True)
            ]
            scored = rows_of_people(said, group.name, scorer)
            rows += [row | {"prediction": r.text} for row, r in zip(scored, replies, strict=True)]
    write_rows(out, rows)


if __name__ == "__main__":
    keep_freed_memory()
    score_held_out(*map(Path, sys.argv[1:]))
