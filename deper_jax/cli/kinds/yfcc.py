"""YFCC100M in CSMN's split: Flickr users' own captions, without attention."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deper_jax.prepare.review import PreparedStudy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="yfcc-caption-train.json and yfcc-caption-test.json, or their folder",
    )
    parser.add_argument(
        "--images", metavar="DIR", help="the pictures (default: images/ beside those)"
    )
    parser.add_argument(
        "--support",
        type=int,
        default=5,
        metavar="N",
        help="how many posts of each test user enrol them (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> "PreparedStudy":
    from deper_jax.prepare.corpora.yfcc import prepare_yfcc

    return prepare_yfcc(args.sources, args.out, images=args.images, support=args.support)
