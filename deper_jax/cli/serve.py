"""Open a local page that collects and compares descriptions, or serve personas as an API."""

import argparse
import sys

import deper_jax
from deper_jax import DeperError
from deper_jax.cli.process import hide_torch

_STUDY_OPTIONS = ("study", "images", "examples", "comparisons", "baseline", "whisper", "language")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "study",
        nargs="?",
        metavar="STUDY",
        help="the folder to collect in (default: deper-study)",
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
    add = parser.add_argument_group("in place of the page").add_argument
    add(
        "--api",
        action="store_true",
        help="answer OpenAI's chat-completions protocol; $DEPER_API_KEY sets its key",
    )
    add(
        "--persona",
        action="extend",
        nargs="+",
        metavar="FILE",
        help="each is a model, named by the file's stem (default: the average manner)",
    )
    add("--max-chars", type=int, metavar="N", help="end at a sentence, clause or word within N")


def run(args: argparse.Namespace) -> None:
    if args.api:
        _run_api(args)
    elif args.persona or args.max_chars is not None:
        raise DeperError("--persona and --max-chars go with --api.")
    else:
        _run_study(args)


def _run_api(args: argparse.Namespace) -> None:
    if given := [name for name in _STUDY_OPTIONS if getattr(args, name) is not None]:
        name = "STUDY" if given[0] == "study" else f"--{given[0]}"
        raise DeperError(f"--api takes no {name}. Name persona files after --persona.")
    if args.owns_process:
        hide_torch()

    def announce(address: str, key: str | None) -> None:
        if key:
            print(f"API key, until this stops ($DEPER_API_KEY sets one): {key}", file=sys.stderr)
        if args.host in ("0.0.0.0", "::"):
            print("On other machines, put this one's name or address in the URL.", file=sys.stderr)
        print("Ctrl+C stops. The base URL is:", file=sys.stderr)
        print(address, flush=True)

    options = {name: getattr(args, name) for name in ("model", "max_chars", "host", "port")}
    deper_jax.serve_api(args.persona or (), **options, on_ready=announce)


def _run_study(args: argparse.Namespace) -> None:
    study = "deper-study" if args.study is None else args.study

    def announce(participants: str, experimenter: str) -> None:
        print(f"Collecting in {study}. Ctrl+C stops.", file=sys.stderr)
        print(f"Progress and results, for you alone: {experimenter}", file=sys.stderr)
        if args.host in ("0.0.0.0", "::"):
            print("On other machines, put this one's name or address in the link.", file=sys.stderr)
        print("Participants open:", file=sys.stderr)
        print(participants, flush=True)

    deper_jax.serve_study(
        study,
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
