"""YFCC100M in CSMN's split: Flickr users' own captions, without attention."""

import argparse
from pathlib import Path

from deper_jax.errors import DeperError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        type=Path,
        metavar="SOURCE",
        help="yfcc-caption-train.json and yfcc-caption-test.json, or their folder",
    )
    parser.add_argument(
        "--images", type=Path, metavar="DIR", help="the pictures (default: images/ beside those)"
    )
    parser.add_argument(
        "--support",
        type=int,
        default=5,
        metavar="N",
        help="how many posts of each test user enrol them (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from deper_jax.prepare.corpora.yfcc import prepare

    if args.support < 1:
        raise DeperError(f"--support is {args.support}, but a persona needs at least one post.")
    prepare(args.sources, args.images, args.out, args.support)
