"""Localized Narratives: spoken descriptions, with a box for each noun from the mouse trace."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from deper_jax.prepare.review import PreparedStudy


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


def run(args: argparse.Namespace) -> "PreparedStudy":
    from deper_jax.data.text.pipelines import import_spacy_without_torch
    from deper_jax.prepare.corpora.localized_narratives import prepare_localized_narratives

    if args.language.endswith(("_sm", "_md", "_lg")):
        import_spacy_without_torch()
    return prepare_localized_narratives(
        args.sources, args.out, images=args.images, language=args.language
    )
