"""Open a local page that collects descriptions, tries a persona and compares two systems."""

import argparse
import sys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "study",
        nargs="?",
        default="deper-study",
        metavar="STUDY",
        help="the folder to collect in (default: %(default)s)",
    )
    add("--images", metavar="DIR", help="default: STUDY/images, or else 20 built-in photographs")
    add("--examples", type=int, metavar="N", help="pictures that everyone describes (default: 5)")
    add("--comparisons", type=int, metavar="N", help="pictures to compare on (default: 15)")
    add("--model", metavar="RUN", help="default: as at the last start, or else the starter model")
    add("--baseline", metavar="RUN", help="what it is compared with (default: prompt tuning)")
    add(
        "--whisper",
        metavar="NAME|FOLDER",
        help="turns speech into words (default: openai/whisper-tiny)",
    )
    add(
        "--language",
        metavar="NAME|FOLDER",
        help="the spaCy pipeline of the descriptions' language (default: en_core_web_sm)",
    )
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="default: %(default)s")
    add("--port", type=int, default=8000, metavar="N", help="default: %(default)s; 0 for any")


def run(args: argparse.Namespace) -> None:
    from deper_jax import serve_study

    def announce(participants: str, experimenter: str) -> None:
        print(f"Collecting in {args.study}. Ctrl+C stops.", file=sys.stderr)
        print(f"Progress and results, for you alone: {experimenter}", file=sys.stderr)
        if args.host in ("0.0.0.0", "::"):
            print("On other machines, put this one's name or address in the link.", file=sys.stderr)
        print("Participants open:", file=sys.stderr)
        print(participants, flush=True)

    serve_study(
        args.study,
        images=args.images,
        examples=args.examples,
        comparisons=args.comparisons,
        model=args.model,
        baseline=args.baseline,
        whisper=args.whisper,
        language=args.language,
        host=args.host,
        port=args.port,
        on_ready=announce,
    )
