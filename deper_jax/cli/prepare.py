"""Make a study from an eye tracker's export, a public corpus or another study."""

import argparse
import importlib
import os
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
        kind.register("type", Path, _local_path)  # For every argument of that type.
        module.add_arguments(kind)
        kind.add_argument(
            "--out", required=True, type=Path, metavar="STUDY", help="the folder to write"
        )
        kind.add_argument("--json", action="store_true", help="print the summary as JSON")
        kind.set_defaults(write_study=module.run)


def run(args: argparse.Namespace) -> None:
    from deper_jax.data.study.prepared import EXCLUDED, PAGE
    from deper_jax.report.review import review

    args.write_study(args)
    study, notes = review(args.out)
    remarks = sys.stderr if args.json else sys.stdout
    if notes:
        print(*notes, "", sep="\n", file=remarks)
    print_study(study, args.json, all_in=str(args.out / EXCLUDED))
    print(f"\nOpen {args.out / PAGE} to check the pictures and their attention.", file=remarks)


def _local_path(text: str) -> Path:
    if "://" in text:
        raise argparse.ArgumentTypeError(
            f"{text} is not on this machine. Prepare a study here, and then copy it."
        )
    return Path(os.path.expanduser(text))  # noqa: PTH111  Path's own fails on Excel's ~$ files.
