"""The Winograd scenes: typed descriptions with eye tracking. Downloaded if no folder is given."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deper_jax.prepare.review import PreparedStudy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", metavar="FOLDER", help="a copy that holds SubjectData/"
    )
    parser.add_argument(
        "--images", metavar="DIR", help="the pictures (default: FOLDER/WinogradImages)"
    )


def run(args: argparse.Namespace) -> "PreparedStudy":
    from deper_jax.prepare.corpora.winograd import prepare_winograd

    return prepare_winograd(args.folder, args.out, images=args.images)
