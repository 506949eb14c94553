"""He et al.'s capgaze: spoken captions, with fixations detected in the raw gaze."""

import argparse

import deper_jax


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="FOLDER", help="holds transcribed_text/ and gaze_converted_2/"
    )
    parser.add_argument("--images", metavar="DIR", help="the pictures (default: FOLDER/images)")


def run(args: argparse.Namespace) -> "deper_jax.PreparedStudy":
    return deper_jax.prepare_capgaze(args.folder, args.out, images=args.images)
