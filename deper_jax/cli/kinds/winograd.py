"""The Winograd scenes: typed descriptions with eye tracking. Downloaded if no folder is given."""

import argparse

import deper_jax


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", metavar="FOLDER", help="a copy that holds SubjectData/"
    )
    parser.add_argument(
        "--images", metavar="DIR", help="the pictures (default: FOLDER/WinogradImages)"
    )


def run(args: argparse.Namespace) -> "deper_jax.PreparedStudy":
    return deper_jax.prepare_winograd(args.folder, args.out, images=args.images)
