"""Score predicted descriptions against people's own."""

import argparse
import json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("predictions", metavar="PREDICTIONS", help="JSON lines, a table or a COCO result file")
    add("--references", metavar="FILE", help="a COCO annotation file, JSON lines or a table")
    add("--subset", action="store_true", help="allow references that have no prediction")
    add("--group", metavar="NAME", help="score only this group, such as seen or unseen")
    add("--against", metavar="PREDICTIONS", help="add a paired test against another system")
    add(
        "--cls",
        choices=("paper", "released"),
        default="paper",
        help="CLS as in the paper (the default) or as in the authors' code",
    )
    add(
        "--language",
        metavar="MODEL",
        default="en_core_web_sm",
        help="name or folder of the spaCy pipeline for OSS (default: %(default)s)",
    )
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    from deper_jax.data.text.pipelines import import_spacy_without_torch
    from deper_jax.report.score_text import scores_as_text
    from deper_jax.score import score

    if args.language.endswith(("_sm", "_md", "_lg")):
        import_spacy_without_torch()
    result = score(
        args.predictions,
        args.references,
        cls=args.cls,
        against=args.against,
        group=args.group,
        language=args.language,
        subset=args.subset,
    )
    if args.json:
        print(json.dumps(result, indent=2, allow_nan=False))
    else:
        print(scores_as_text(result, args.predictions, args.against))
