"""Give a study boxes.csv: the objects under its fixations, or simulated attention."""

import argparse
import math
from pathlib import Path

from deper_jax.errors import DeperError

_OPTIONS = {
    "sam2": ("model", "overlap"),
    "owlvit": ("model", "threshold", "language"),
    "grounding-dino": ("model", "threshold", "language"),
    "pointer": ("model",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="a folder with descriptions.csv and images/")
    add(
        "--method",
        type=_method,
        choices=_OPTIONS,
        default="sam2",
        help="sam2 (the default) boxes the object under each fixation; owlvit and grounding-dino "
        "box each noun of the description; pointer takes a trained pointer network's regions",
    )
    add("--model", metavar="NAME|FOLDER", help="other weights than the default; for pointer, a run")
    add(
        "--overlap",
        type=_fraction,
        metavar="IOU",
        help="for sam2: boxes that overlap by more are one object (default: 0.5)",
    )
    add(
        "--threshold",
        type=_fraction,
        metavar="P",
        help="a noun that scores less gets no box (default: 0.02, or 0.25 for grounding-dino)",
    )
    add("--language", metavar="MODEL", help="name or folder of the spaCy pipeline that finds nouns")
    add(
        "--unseen-of",
        type=Path,
        metavar="RUN",
        help="write only this run's unseen subjects, with new boxes for their enrolment alone",
    )


def run(args: argparse.Namespace) -> None:
    names = sorted(set().union(*_OPTIONS.values()))
    options = {name: value for name in names if (value := getattr(args, name)) is not None}
    for name in options:
        if name not in _OPTIONS[args.method]:
            fitting = " or ".join(method for method, own in _OPTIONS.items() if name in own)
            raise DeperError(f"--{name} is for --method {fitting}, not {args.method}.")

    from deper_jax.prepare.boxes import prepare_boxes

    prepare_boxes(args.study, args.out, args.method, args.unseen_of, **options)


def _method(text: str) -> str:
    """Also takes the models' names as their makers spell them."""
    plain = text.lower().replace("-", "").replace("_", "")
    return next((name for name in _OPTIONS if name.replace("-", "") == plain), text)


def _fraction(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 to 1")
    return value
