"""Describe images in a person's manner, with a captioner, or with a plain backbone."""

import argparse
import datetime
import itertools
import json
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from deper_jax.errors import DeperError

log = logging.getLogger(__name__)

_PLAIN_MAX_TOKENS = 256
_PROGRESS_SECONDS = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", nargs="+", metavar="IMAGE_OR_FOLDER")
    source = parser.add_mutually_exclusive_group().add_argument
    source("--model", metavar="RUN", help="what `deper train` wrote (default: the starter model)")
    source("--backbone", metavar="NAME|FOLDER", help="a plain Qwen2-VL or SmolVLM; needs --prompt")
    add(
        "--persona",
        action="append",
        default=[],
        metavar="FILE",
        help="from `deper enroll`; repeat it for several (default: the average manner)",
    )
    add("--prompt", metavar="TEXT", help="what to ask the plain backbone")
    add("--max-pixels", type=int, metavar="N", help="cap on the plain backbone's image size")
    add("--max-tokens", type=int, metavar="N", help=f"default: the run's, or {_PLAIN_MAX_TOKENS}")
    add("--max-chars", type=int, metavar="N", help="end at a sentence, clause or word within N")
    add("--temperature", type=float, default=0.0, metavar="T", help="sample (default: 0, greedy)")
    add("--seed", type=int, default=0, metavar="N", help="for sampling")
    add("--regions", metavar="FILE", help="COCO boxes or bottom-up features, for a captioner")
    add("--draw", metavar="DIR", type=Path, help="draw a captioner's gazing sequences there")
    add("--json", action="store_true", help="print a line of JSON for each description")


def run(args: argparse.Namespace) -> None:
    from deper_jax.data.images import find_images

    if args.backbone is None and (args.prompt, args.max_pixels) != (None, None):
        raise DeperError("--prompt and --max-pixels go with --backbone. A run keeps its own.")
    if args.backbone is not None and (args.prompt is None or args.persona):
        raise DeperError("--backbone needs --prompt, and takes no --persona.")
    if args.backbone is not None and args.max_chars is not None:
        raise DeperError("--backbone gives the model's raw text, and takes no --max-chars.")
    images, failed = find_images(args.images), 0
    drawn: set[str] = set()
    personas = args.persona if len(args.persona) > 1 else [None]
    for image, result in zip(_with_progress(images), _results(images, args), strict=True):
        if isinstance(result, DeperError):
            print(f"deper describe: {result}", file=sys.stderr)
            failed += 1
            continue
        for persona, text in zip(personas, result, strict=True):
            if args.draw:
                _draw(text, image, args.draw, drawn)
            _print(text, image, persona, len(images) > 1, args)
    if failed:
        raise DeperError(f"{failed} of {len(images)} image(s) could not be described.")


def do_without_torch(args: argparse.Namespace) -> None:
    """Else `transformers` takes seconds to import it, for nothing."""
    if args.owns_process:
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]


def _with_progress(images: Sequence[Path]) -> Iterator[Path]:
    """Whole lines, since a bar would be torn by the descriptions that are printed between."""
    from deper_jax.deper.describing import TOGETHER

    start = last = time.monotonic()
    for done, image in enumerate(images):
        if len(images) > 1 and not done:
            log.info("Describing %d images.", len(images))
        elif done and done % TOGETHER == 0 and time.monotonic() - last >= _PROGRESS_SECONDS:
            last = time.monotonic()
            left = datetime.timedelta(seconds=round((last - start) / done * (len(images) - done)))
            log.info("%d of %d images done, about %s left.", done, len(images), left)
        yield image
    if len(images) > 1:
        log.info("%d of %d images done.", len(images), len(images))


def _print(
    text: Any, image: Path, persona: str | None, several: bool, args: argparse.Namespace
) -> None:
    """`persona` is named only where there are several."""
    whose = [] if persona is None else [persona]
    if text.truncated:
        limit = "token" if args.max_chars is None else "length"
        where = ": ".join([str(image), *whose])
        print(f"{where}: the description was cut at the {limit} limit.", file=sys.stderr)
    if args.json:
        line = {"image": str(image)} | ({"persona": persona} if whose else {})
        line |= {"description": text, "truncated": text.truncated}
        if hasattr(text, "gaze"):
            line["gaze"] = text.gaze
        print(json.dumps(line), flush=True)
    else:
        names = [str(image)] * several + whose
        printable = (name.encode(errors="backslashreplace").decode() for name in names)
        print(*printable, text, sep=": ", flush=True)


def _draw(caption: Any, image: Path, folder: Path, taken: set[str]) -> None:
    """As NAME.gaze.png, with a number where two pictures share a name."""
    names = (f"{image.stem}{f'-{n}' * (n > 1)}.gaze.png" for n in itertools.count(1))
    taken.add(name := next(name for name in names if name not in taken))
    folder.mkdir(parents=True, exist_ok=True)
    caption.draw(image).save(folder / name)


def _results(images: Sequence[Path], args: argparse.Namespace) -> Iterator[Any]:
    """For each image, its error or a list of descriptions."""
    from deper_jax.data.text.description import check_max_chars
    from deper_jax.deper.describing import describe_plainly
    from deper_jax.deper.personalizer import Personalizer
    from deper_jax.models.vlm.generation import check_decoding
    from deper_jax.storage.fields import is_gaze
    from deper_jax.storage.persona import Persona
    from deper_jax.storage.run import Run

    limit = _PLAIN_MAX_TOKENS if args.max_tokens is None else args.max_tokens
    check_decoding(limit, args.temperature)
    check_max_chars(args.max_chars)
    sampling = args.temperature, args.seed
    if args.model is not None and is_gaze(Run.open(args.model).config):
        return _captions(images, args)
    if args.regions or args.draw:
        raise DeperError("--regions and --draw go with a run of the gazing-pattern paper.")
    do_without_torch(args)
    if args.backbone is not None:
        return describe_plainly(
            images, args.backbone, args.prompt, args.max_pixels, limit, *sampling
        )
    personas = [Persona.load(path) for path in args.persona]
    if args.model is None and personas:
        model = Personalizer._starter_for(personas)
    else:
        model = Personalizer.load(args.model)
    limits = args.max_tokens, args.max_chars
    return model._describe_each(images, personas or [None], *limits, *sampling)


def _captions(images: Sequence[Path], args: argparse.Namespace) -> Iterator[Any]:
    from deper_jax.gaze.captioner import Captioner

    if args.persona or args.temperature:
        raise DeperError(f"{args.model} is a captioner: it takes no --persona or --temperature.")

    model = Captioner.load(args.model, args.regions)
    results = model._describe_each(images, args.max_tokens, args.max_chars)
    return (each if isinstance(each, DeperError) else [each] for each in results)
