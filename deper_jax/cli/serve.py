"""Open a local page that collects descriptions, tries a persona and compares two systems."""

import argparse
import sys
from pathlib import Path

from deper_jax.errors import DeperError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "study",
        nargs="?",
        default="deper-study",
        metavar="STUDY",
        help="the folder to collect in (default: %(default)s)",
    )
    add("--images", type=Path, metavar="DIR", help="default: STUDY/images, or else drawings")
    add("--examples", type=int, metavar="N", help="pictures that everyone describes (default: 5)")
    add("--comparisons", type=int, metavar="N", help="pictures to compare on (default: 15)")
    add("--model", metavar="RUN", help="default: the starter model")
    add("--baseline", metavar="RUN", help="what it is compared with (default: prompt tuning)")
    add(
        "--whisper",
        default="openai/whisper-tiny",
        metavar="NAME|FOLDER",
        help="turns speech into words (default: %(default)s)",
    )
    add(
        "--language",
        default="en_core_web_sm",
        metavar="NAME|FOLDER",
        help="the spaCy pipeline of the descriptions' language (default: %(default)s)",
    )
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="default: %(default)s")
    add("--port", type=int, default=8000, metavar="N", help="default: %(default)s; 0 for any")


def run(args: argparse.Namespace) -> None:
    from deper_jax.data.collection.folder import open_collection
    from deper_jax.serve.server import link, listen, serve

    for option, least in (("examples", 1), ("comparisons", 0)):
        if (count := getattr(args, option)) is not None and not least <= count <= 10_000:
            raise DeperError(f"--{option} must be from {least} to 10,000, not {count}.")
    if "://" in args.study:
        raise DeperError(f"{args.study} is not on this machine. Collect in a local folder.")
    plan = args.images, args.examples, args.comparisons
    with (
        listen(args.host, args.port) as listening,
        open_collection(Path(args.study), *plan) as collection,
    ):
        from deper_jax.serve.study.opening import open_user_study
        from deper_jax.serve.study.routes import make_app

        models = args.model, args.baseline, args.whisper, args.language
        with open_user_study(collection, *models) as study:
            print(f"Collecting in {args.study}. Ctrl+C stops. Open:", file=sys.stderr)
            print(link(args.host, listening.getsockname()[1], study.roster.server_key), flush=True)
            serve(make_app(study, args.host), listening)
