"""Score predicted descriptions against people's own."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("predictions", metavar="PREDICTIONS", help="JSON lines, a table or a COCO result file")
    add("--references", metavar="FILE", help="a COCO annotation file, JSON lines or a table")
    add("--subset", action="store_true", help="allow references that have no prediction")
    add("--group", metavar="NAME", help="score only this group, such as seen or unseen")
    add("--against", metavar="PREDICTIONS", help="add a paired test against another system")
    add(
        "--cls",
        choices=("paper", "released"),
        default="paper",
        help="CLS as in the paper (the default) or as in the authors' code",
    )
    add(
        "--language",
        metavar="MODEL",
        default="en_core_web_sm",
        help="name or folder of the spaCy pipeline for OSS (default: %(default)s)",
    )
    add("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> None:
    from deper_jax.data.text.pipelines import import_spacy_without_torch
    from deper_jax.score import score

    if args.language.endswith(("_sm", "_md", "_lg")):
        import_spacy_without_torch()
    result = score(
        args.predictions,
        args.references,
        cls=args.cls,
        against=args.against,
        group=args.group,
        language=args.language,
        subset=args.subset,
    )
    if args.json:
        print(json.dumps(result, indent=2, allow_nan=False))
        return
    print(*_scores(result), *_reasons(result["reasons"]), sep="\n")
    if comparison := result.get("comparison"):
        print(f"\nA is {args.predictions}, and B is {args.against}.")
        print(*_comparison(comparison), sep="\n")


def _scores(result: dict[str, Any]) -> Iterator[str]:
    yield f"{'':18}{'score':>7}  95% interval"
    for key, value in result.items():
        if not isinstance(value, dict):
            shown = "null" if value is None else f"{value:.3f}"
            yield f"{key:18}{shown:>7}  {_interval(result['intervals'].get(key))}".rstrip()
    yield ""
    yield ", ".join(f"{key.replace('_', ' ')}: {n:,}" for key, n in result["counts"].items())


def _reasons(reasons: dict[str, str]) -> Iterator[str]:
    keys = defaultdict(list)
    for key, reason in reasons.items():
        keys[reason].append(key)
    return (f"{', '.join(names)}: {reason}" for reason, names in keys.items())


def _comparison(comparison: dict[str, Any]) -> Iterator[str]:
    yield f"{'':10}{'A':>7}{'B':>8}{'A - B':>8}{'p':>8}  95% interval"
    for key, test in comparison["scores"].items():
        numbers = "{a:7.3f}{b:8.3f}{difference:+8.3f}{p:8.4f}".format(**test)
        yield f"{key:10}{numbers}  {_interval(test['interval'])}".rstrip()
    yield from comparison["notes"]


def _interval(bounds: list[float] | None) -> str:
    return "{:.3f} to {:.3f}".format(*bounds) if bounds else ""
