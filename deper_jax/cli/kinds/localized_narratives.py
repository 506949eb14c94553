"""Localized Narratives: spoken descriptions, with a box for each noun from the mouse trace."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="FILE", help=".jsonl files, or a folder of them"
    )
    parser.add_argument(
        "--images",
        required=True,
        type=Path,
        metavar="DIR",
        help="the pictures, which may lie in subfolders such as train2017/ and val2017/",
    )
    parser.add_argument(
        "--language",
        metavar="MODEL",
        default="en_core_web_sm",
        help="name or folder of the spaCy pipeline that finds nouns (default: %(default)s)",
    )


def run(args: argparse.Namespace) -> None:
    from deper_jax.data.text.pipelines import import_spacy_without_torch
    from deper_jax.prepare.corpora.localized_narratives import prepare

    if args.language.endswith(("_sm", "_md", "_lg")):
        import_spacy_without_torch()
    prepare(args.sources, args.images, args.out, args.language)
