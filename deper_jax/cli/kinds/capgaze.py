"""He et al.'s capgaze: spoken captions, with fixations detected in the raw gaze."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="holds transcribed_text/ and gaze_converted_2/"
    )
    parser.add_argument(
        "--images", type=Path, metavar="DIR", help="the pictures (default: FOLDER/images)"
    )


def run(args: argparse.Namespace) -> None:
    from deper_jax.prepare.corpora.capgaze import prepare

    prepare(args.folder, args.images, args.out)
