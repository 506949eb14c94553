"""Make a study from an eye tracker's export, a public corpus or another study."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

from deper_jax.cli import kinds
from deper_jax.cli.check import print_study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    choices = parser.add_subparsers(dest="kind", required=True, metavar="KIND")
    for _, name, _ in pkgutil.iter_modules(kinds.__path__):
        module = importlib.import_module(f"{kinds.__name__}.{name}")
        kind = choices.add_parser(
            name.replace("_", "-"),
            help=module.__doc__,
            description=module.__doc__,
            allow_abbrev=False,
        )
        module.add_arguments(kind)
        kind.add_argument("--out", required=True, metavar="STUDY", help="the folder to write")
        kind.add_argument("--json", action="store_true", help="print the summary as JSON")
        kind.set_defaults(write_study=module.run)


def run(args: argparse.Namespace) -> None:
    from deper_jax.data.study.prepared import EXCLUDED, PAGE

    study, notes = args.write_study(args)
    out, remarks = Path(args.out), sys.stderr if args.json else sys.stdout
    if notes:
        print(*notes, "", sep="\n", file=remarks)
    print_study(study, args.json, all_in=str(out / EXCLUDED))
    print(f"\nOpen {out / PAGE} to check the pictures and their attention.", file=remarks)
