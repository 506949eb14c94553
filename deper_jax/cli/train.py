"""Train on a study, going on from any checkpoint, and then evaluate."""

import argparse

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
    from deper_jax.config import load_config

    config = load_config(args.config, parse_overrides(args.overrides))

    from deper_jax.storage import hosts
    from deper_jax.train import train

    if (metrics := train(config, args.workdir)) and hosts.is_writer():
        print_summary(metrics)
