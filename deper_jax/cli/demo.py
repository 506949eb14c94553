"""Train on simulated viewers, and describe a new scene in each one's manner."""

import argparse

import deper_jax
from deper_jax.cli.overrides import parse_overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workdir", default="deper-demo", metavar="DIR", help="default: %(default)s"
    )
    parser.set_defaults(overrides=[])


def run(args: argparse.Namespace) -> None:
    scene, voices = deper_jax.demo(args.workdir, parse_overrides(args.overrides))
    print(f"A scene that the model has not met: {scene}")
    for viewer, real, generated in voices:
        note = "" if viewer.seen else "; not trained on, enrolled from five examples"
        print(f"\n{viewer.name} ({viewer.manner}{note})")
        print(f"  simulated: {real}\n  generated: {generated}")
    print(f"\nThe study, the personas and run/report.html are in {args.workdir}.")
