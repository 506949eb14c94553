"""Make a study from an eye tracker's export, a public corpus or another study."""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path

import deper_jax
from deper_jax.cli import kinds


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
    prepared, remarks = args.write_study(args), sys.stderr if args.json else sys.stdout
    if prepared.notes:
        print(*prepared.notes, "", sep="\n", file=remarks)
    excluded, page = (
        Path(args.out, file.name) for file in (prepared.exclusions, prepared.overlays)
    )
    print(deper_jax.format_study(prepared.study, as_json=args.json, all_in=str(excluded)))
    print(f"\nOpen {page} to check the pictures and their attention.", file=remarks)
