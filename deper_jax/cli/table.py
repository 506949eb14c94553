"""Put evaluated runs side by side, with mean and spread over seeds."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", nargs="+", metavar="RUN", help="a run, or the --out of `deper evaluate`")
    add(
        "--format",
        choices=("markdown", "csv", "latex"),
        default="markdown",
        help="default: %(default)s",
    )
    add(
        "--scores",
        metavar="KEYS",
        type=lambda keys: keys.lower().replace(",", " ").split(),
        help="the columns, such as cider,oss,cls, or all",
    )
    add("--group", metavar="NAME", help="show only this group, such as seen or unseen")
    add(
        "--published",
        dest="published_on",
        action="store_const",
        const="flickr30k-ln",
        help="add the paper's rows for Flickr30k-LN",
    )
    add(
        "--published-on",
        metavar="DATA",
        help="add its rows for flickr30k-ln, flickr30k-ln-ablations, coco-ln, kollenda or he",
    )


def run(args: argparse.Namespace) -> None:
    from deper_jax.report.formats import FORMATS
    from deper_jax.workflows.table import table

    result = table(args.runs, scores=args.scores, group=args.group, published_on=args.published_on)
    print(FORMATS[args.format](result), end="")
    if args.format == "csv":
        for note in result.notes:
            print(note, file=sys.stderr)
