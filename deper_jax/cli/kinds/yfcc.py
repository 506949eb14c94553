"""YFCC100M in CSMN's split: Flickr users' own captions, without attention."""

import argparse

import deper_jax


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


def run(args: argparse.Namespace) -> "deper_jax.PreparedStudy":
    return deper_jax.prepare_yfcc(args.sources, args.out, images=args.images, support=args.support)
