"""Compile a config for a TPU slice, without the TPU, and say whether it fits."""

import argparse
import json
from typing import Any

import deper_jax
from deper_jax.cli.overrides import parse_overrides

_REMEDY = (
    "Lower the batch of the program that does not fit, or split the weights with "
    "--config.mesh.fsdp or --config.mesh.tensor. On several hosts, the frozen models must also "
    "fit whole on one chip."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", required=True, metavar="NAME|FILE[:options]")
    parser.add_argument(
        "--topology", required=True, metavar="SLICE", help="such as v5e:16x16, v6e-64 or v4:2x2x4"
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--exact",
        action="store_true",
        help="optimise for speed as fully as `train` does, which takes about twice as long",
    )
    parser.epilog = "Set any field with --config.FIELD=VALUE. No data or weights are needed."
    parser.set_defaults(overrides=[])


def run(args: argparse.Namespace) -> None:
    config = deper_jax.load_config(args.config, parse_overrides(args.overrides))
    found = deper_jax.plan(config, args.topology, exact=args.exact)
    print(json.dumps(found) if args.json else _text(found))


def _text(plan: dict[str, Any]) -> str:
    mesh = ", ".join(f"{axis}={size}" for axis, size in plan["mesh"].items())
    lines = [
        f"{plan['config']} on {plan['topology']}: "
        f"{plan['chips']} chip(s) on {plan['hosts']} host(s), {mesh}",
        "",
        f"{'program':<20}{'chips':>6}{'batch':>7}{'GiB a chip':>12}{'GFLOP a chip':>14}  fits",
    ]
    lines += [
        f"{each['name']:<20}{each['chips']:>6}{each['batch']:>7}"
        f"{each['bytes_per_chip'] / 2**30:>12.2f}{each['flops_per_chip'] / 1e9:>14,.1f}"
        f"  {'yes' if each['fits'] else 'no'}"
        for each in plan["programs"]
    ]
    need = f"{plan['bytes_per_chip'] / 2**30:.2f} of a chip's {plan['bytes_available'] / 2**30:.2f}"
    verdict = f"It fits, in {need} GiB."
    if not plan["fits"]:
        verdict = f"It does not fit: it needs at least {need} GiB. {_REMEDY}"
    return "\n".join([*lines, "", verdict])
