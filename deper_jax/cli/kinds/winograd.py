"""The Winograd scenes: typed descriptions with eye tracking. Downloaded if no folder is given."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="FOLDER", help="a copy that holds SubjectData/"
    )
    parser.add_argument(
        "--images", type=Path, metavar="DIR", help="the pictures (default: FOLDER/WinogradImages)"
    )


def run(args: argparse.Namespace) -> None:
    from deper_jax.prepare.corpora.winograd import prepare

    prepare(args.folder, args.images, args.out)
