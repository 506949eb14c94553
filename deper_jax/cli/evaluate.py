"""Describe a study's test trials with a run, and write scores and a report."""

import argparse

import deper_jax
from deper_jax.cli.summary import print_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="RUN", help="the folder that `deper train` wrote")
    add("--data", metavar="STUDY", help="another study, in which everyone counts as unseen")
    add("--out", metavar="DIR", help="default: RUN, or under RUN/evaluations with other options")
    add("--split", choices=("test", "val"), default="test", help="val is for choosing settings")
    add("--refine", action="store_true", help="refine unseen subjects' personas, as enroll does")


def run(args: argparse.Namespace) -> None:
    options = {"split": args.split, "refine": args.refine}
    print_summary(deper_jax.evaluate(args.folder, args.data, args.out, **options))
