"""Make one person's persona from their trials in a study, or from their site's alt texts."""

import argparse
import json
import sys

import deper_jax
from deper_jax.cli.alt import add_site_arguments, site_options
from deper_jax.cli.process import hide_torch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="STUDY|SITE", help="a folder with descriptions.csv, or with pages")
    add("--subject", metavar="ID", help="the person's id, where a study has several")
    add("--out", required=True, metavar="FILE", help="the persona file to write")
    add("--model", metavar="RUN", help="a folder, or OWNER/NAME on the hub (default: a starter)")
    add("--refine", action="store_true", help="add a few gradient steps on the person's trials")
    add("--no-check", action="store_true", help="skip the check of its fit, and the sample")
    add("--json", action="store_true", help="print the file's path and the check as JSON")
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> None:
    if args.owns_process:
        hide_torch()
    options = {"model": args.model, "refine": args.refine, "check": not args.no_check}
    persona, fit, subject, learned, sample = deper_jax.enroll(
        args.source, args.subject, args.out, **options, **site_options(args)
    )
    if fit:
        print(fit.summary, file=sys.stderr)
    if args.model is None:
        print("The starter model writes English, whatever the examples are in.", file=sys.stderr)
    print(learned, file=sys.stderr)
    if sample:
        print(f"For {sample.image}, the example says: {sample.own}", file=sys.stderr)
        print(f"The persona says: {sample.description}", file=sys.stderr)
    result = {"persona": args.out, "subject": subject, "model": persona.model_name}
    shown = {
        "fit": fit and fit._asdict(),
        "learned": learned,
        "sample": sample and sample._asdict(),
    }
    print(json.dumps(result | shown) if args.json else args.out)
