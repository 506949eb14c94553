"""He et al.'s capgaze: spoken captions, with fixations detected in the raw gaze."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deper_jax.prepare.review import PreparedStudy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", help="holds transcribed_text/ and gaze_converted_2/"
    )
    parser.add_argument("--images", metavar="DIR", help="the pictures (default: FOLDER/images)")


def run(args: argparse.Namespace) -> "PreparedStudy":
    from deper_jax.prepare.corpora.capgaze import prepare_capgaze

    return prepare_capgaze(args.folder, args.out, images=args.images)
