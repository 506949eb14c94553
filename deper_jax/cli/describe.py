"""Describe images in a person's manner, with a captioner, or with a plain backbone."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import deper_jax
from deper_jax import DeperError
from deper_jax.cli.drawings import Drawings

_OPTIONS = (
    *("model", "max_tokens", "max_chars", "temperature", "seed"),
    *("regions", "backbone", "prompt", "max_pixels", "dtype", "out", "sidecar"),
)
_DRAW = "--draw goes with a run of the gazing-pattern paper."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", nargs="+", metavar="IMAGE_OR_FOLDER")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--model", metavar="RUN", help="a folder, or OWNER/NAME on the hub (default: a starter)")
    source("--backbone", metavar="NAME|FOLDER", help="a plain Qwen-VL or SmolVLM; needs --prompt")
    add(
        "--persona",
        action="append",
        default=[],
        metavar="FILE",
        help="from `deper enroll`; repeat it for several (default: the average manner)",
    )
    add("--prompt", metavar="TEXT", help="what to ask the plain backbone")
    add("--max-pixels", type=int, metavar="N", help="cap on the plain backbone's image size")
    add("--dtype", help="the plain backbone's: auto (default), fastest, bfloat16 or float32")
    add("--max-tokens", type=int, metavar="N", help="default: the run's, or 256")
    add("--max-chars", type=int, metavar="N", help="end at a sentence, clause or word within N")
    add("--temperature", type=float, default=0.0, metavar="T", help="sample (default: 0, greedy)")
    add("--seed", type=int, default=0, metavar="N", help="for sampling")
    add("--regions", metavar="FILE", help="COCO boxes or bottom-up features, for a captioner")
    add("--draw", metavar="DIR", type=Path, help="draw a captioner's gazing sequences there")
    add("--json", action="store_true", help="print a line of JSON for each description")
    add("--out", metavar="FILE", help="add to a .csv or .jsonl file, and go on where it stops")
    add(
        "--sidecar",
        choices=("txt", "xmp"),
        help="write photo.txt or photo.jpg.xmp beside each photo that has no text there yet",
    )


def run(args: argparse.Namespace) -> None:
    if args.draw and args.model is None:
        raise DeperError(_DRAW)
    options = {name: getattr(args, name) for name in _OPTIONS} | {"hide_torch": args.owns_process}
    personas = args.persona if len(args.persona) > 1 else [None]
    drawings = args.draw and Drawings(args.draw)
    failed = total = 0
    for image, texts, error, total in deper_jax.describe(
        args.images, personas=args.persona, **options
    ):
        if error:
            print(f"deper describe: {error}", file=sys.stderr)
            failed += 1
        for persona, text in zip(personas, texts, strict=False):
            if drawings:
                if not hasattr(text, "draw"):
                    raise DeperError(_DRAW)
                drawings.save(text.draw(image), image)
            _print(text, image, persona, total > 1, args)
    if failed:
        raise DeperError(f"{failed} of {total} image(s) could not be described.")


def _print(
    text: Any, image: Path, persona: str | None, several: bool, args: argparse.Namespace
) -> None:
    """`persona` is named only where there are several."""
    whose = [] if persona is None else [persona]
    if text.truncated:
        limit = "token" if args.max_chars is None and args.sidecar != "xmp" else "length"
        where = ": ".join([str(image), *whose])
        print(f"{where}: the description was cut at the {limit} limit.", file=sys.stderr)
    if args.json:
        line: dict[str, Any] = {"image": str(image)} | ({"persona": persona} if whose else {})
        line |= {"description": text, "truncated": text.truncated}
        if text.blank:
            line["blank"] = True
        if hasattr(text, "gaze"):
            line["gaze"] = text.gaze
        print(json.dumps(line), flush=True)
    else:
        names = [str(image)] * several + whose
        printable = (name.encode(errors="backslashreplace").decode() for name in names)
        print(*printable, text, sep=": ", flush=True)
