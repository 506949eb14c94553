"""Train on a study, going on from any checkpoint, and then evaluate."""

import argparse

import deper_jax
from deper_jax.cli.overrides import parse_overrides
from deper_jax.cli.summary import print_summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--config",
        required=True,
        metavar="NAME|FILE[:options]",
        help="such as deper_cpu, or coco_ln:local,method=lora,ablation=no_film",
    )
    parser.add_argument("--workdir", required=True, metavar="RUN", help="the run's folder")
    parser.epilog = (
        "Set any field with --config.FIELD=VALUE. The study is --config.data.path=STUDY."
    )
    parser.set_defaults(overrides=[])


def run(args: argparse.Namespace) -> None:
    config = deper_jax.load_config(args.config, parse_overrides(args.overrides))
    if metrics := deper_jax.train(config, args.workdir):
        print_summary(metrics)
