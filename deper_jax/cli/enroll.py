"""Make one person's persona from their trials in a study."""

import argparse
import json
import sys
from pathlib import Path

from deper_jax.cli.describe import do_without_torch
from deper_jax.errors import DeperError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", metavar="STUDY", help="a folder with descriptions.csv and images/")
    add("--subject", required=True, metavar="ID", help="the person's id in the study")
    add("--out", required=True, metavar="FILE", help="the persona file to write")
    add("--model", metavar="RUN", help="what `deper train` wrote (default: the starter model)")
    add("--refine", action="store_true", help="add a few gradient steps on the person's trials")
    add("--no-check", action="store_true", help="do not compare it with the average persona")
    add("--json", action="store_true", help="print the file's path and the check as JSON")


def run(args: argparse.Namespace) -> None:
    from deper_jax.data.study.exclusions import log_exclusions
    from deper_jax.data.study.study import Study

    _check_out(Path(args.out), [args.study, args.model])
    study = Study.load(args.study)
    log_exclusions(study.excluded)
    trials = study.trials_of(args.subject)

    do_without_torch(args)
    from deper_jax.deper.persona_check import check_persona
    from deper_jax.deper.personalizer import Personalizer

    model = Personalizer.load(args.model)
    persona = model.enroll(trials, refine=args.refine)
    persona.save(args.out)
    fit = (
        None if args.no_check else check_persona(model._model, persona, trials, refined=args.refine)
    )
    if fit:
        print(fit.summary, file=sys.stderr)
    if args.model is None:
        print("The starter model writes English, whatever the examples are in.", file=sys.stderr)
    result = {"persona": args.out, "subject": args.subject, "model": persona.model_name}
    print(json.dumps(result | {"fit": fit and fit._asdict()}) if args.json else args.out)


def _check_out(out: Path, sources: list[str | None]) -> None:
    """Of the files in the study's and the model's folders, only a persona is written over."""
    from deper_jax.storage.persona import Persona

    if out.is_dir():
        raise DeperError(f"{out} is a folder. Give --out a file, such as me.safetensors.")
    holder = next((s for s in sources if s and Path(s).resolve() in out.resolve().parents), None)
    if holder and out.is_file() and out.stat().st_size:
        try:
            Persona.load(out)
        except DeperError as error:
            raise DeperError(
                f"{out} is a file of {holder} and not a persona, so it is left as it is. "
                "Give --out another name."
            ) from error
