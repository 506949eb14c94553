"""Make one person's persona from their trials in a study."""

import argparse
from pathlib import Path

from deper_jax.errors import DeperError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY", help="a folder with descriptions.csv and images/")
    add("--subject", required=True, metavar="ID", help="the person's id in the study")
    add("--out", required=True, metavar="FILE", help="the persona file to write")
    add("--model", required=True, metavar="RUN", help="the folder that `deper train` wrote")
    add("--refine", action="store_true", help="add a few gradient steps on the person's trials")


def run(args: argparse.Namespace) -> None:
    from deper_jax.study.exclusions import log_exclusions
    from deper_jax.study.study import Study

    if Path(args.out).is_dir():
        raise DeperError(f"{args.out} is a folder. Give --out a file, such as me.safetensors.")
    study = Study.load(args.study)
    log_exclusions(study.excluded)
    trials = study.trials_of(args.subject)

    from deper_jax.workflows.personalizer import Personalizer

    Personalizer.load(args.model).enroll(trials, refine=args.refine).save(args.out)
    print(args.out)
