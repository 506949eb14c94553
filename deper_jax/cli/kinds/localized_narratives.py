"""Localized Narratives: spoken descriptions, with a box for each noun from the mouse trace."""

import argparse

import deper_jax
from deper_jax.cli.process import import_spacy_quickly


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", metavar="FILE", help=".jsonl files, or a folder of them"
    )
    parser.add_argument(
        "--images",
        required=True,
        metavar="DIR",
        help="the pictures, which may lie in subfolders such as train2017/ and val2017/",
    )
    parser.add_argument(
        "--language",
        metavar="MODEL",
        default="en_core_web_sm",
        help="name or folder of the spaCy pipeline that finds nouns (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> "deper_jax.PreparedStudy":
    if args.owns_process:
        import_spacy_quickly(args.language)
    return deper_jax.prepare_localized_narratives(
        args.sources, args.out, images=args.images, language=args.language
    )
