"""`deper describe`: files and folders of pictures, with whichever kind of model is named."""

import datetime
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deper_jax.data.images import Picture, find_images
from deper_jax.data.text.description import Description, check_max_chars
from deper_jax.deper.personalizer import Personalizer
from deper_jax.errors import DeperError
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.describing import TOGETHER, Decoding, describe_in_batches, read_picture
from deper_jax.models.vlm.generation import Request, TextGenerator
from deper_jax.storage.compilations import cache_compilations
from deper_jax.storage.persona import Persona
from deper_jax.storage.run import Run

log = logging.getLogger(__name__)

_PLAIN_MAX_TOKENS = 256
_PROGRESS_SECONDS = 3

_Path = str | os.PathLike[str]


class Described(NamedTuple):
    """One picture's `descriptions`, one for each persona, or the `error` that it gave instead.

    `total` is the number of pictures that were found.
    """

    image: Path
    descriptions: Sequence[Description]
    error: DeperError | None
    total: int


def describe(
    images: Iterable[_Path] | _Path,
    *,
    model: _Path | None = None,
    personas: Sequence[_Path] = (),
    max_tokens: int | None = None,
    max_chars: int | None = None,
    temperature: float = 0.0,
    seed: int = 0,
    regions: _Path | None = None,
    backbone: _Path | None = None,
    prompt: str | None = None,
    max_pixels: int | None = None,
    hide_torch: bool = False,
) -> Iterator[Described]:
    """Yields each picture's result as soon as it is made. Folders are searched to any depth.

    Args:
        model: A run of either paper. By default it is the starter model.
        personas: Persona files. Without any, the manner is the model's average one.
        regions: For a captioner, a COCO instances file or a feature file.
        backbone: In place of a run, a plain Qwen2-VL or SmolVLM. It is asked the `prompt`, sees
            at most `max_pixels`, and gives its raw text.
        hide_torch: Unless a captioner may need PyTorch, keep this process from ever importing it.
            That saves the seconds which `transformers` would spend on it.
    """
    if backbone is None and (prompt, max_pixels) != (None, None):
        raise DeperError("--prompt and --max-pixels go with --backbone. A run keeps its own.")
    if backbone is not None and (prompt is None or personas or model is not None):
        raise DeperError("--backbone needs --prompt, and takes no --persona or --model.")
    if backbone is not None and max_chars is not None:
        raise DeperError("--backbone gives the model's raw text, and takes no --max-chars.")
    check_max_chars(max_chars)
    limit = _PLAIN_MAX_TOKENS if max_tokens is None else max_tokens
    plain = Decoding(limit, None, temperature, seed, raw=True)  # It checks these for every model.
    found = find_images([images] if isinstance(images, str | os.PathLike) else images)
    limits: Any = {"max_tokens": max_tokens, "max_chars": max_chars}

    results: Iterator[Any]
    is_captioner = model is not None and Run.open(model).fields["experiment"] == "gaze"
    if hide_torch and not is_captioner:
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    if model is not None and is_captioner:
        from deper_jax.gaze.captioner import Captioner  # It takes a while to import.

        if personas or temperature:
            raise DeperError(f"{model} is a captioner: it takes no --persona or --temperature.")
        captions = Captioner.load(model, regions).describe_each(found, **limits)
        results = (each if isinstance(each, DeperError) else [each] for each in captions)
    elif regions is not None:
        raise DeperError("--regions goes with a run of the gazing-pattern paper.")
    elif backbone is not None:
        results = _plainly(found, backbone, str(prompt), max_pixels, plain)
    else:
        voices = [Persona.load(path) for path in personas]
        results = Personalizer.load(model, personas=voices).describe_each(
            found, voices or [None], **limits, temperature=temperature, seed=seed
        )
    return (
        Described(image, (), result, len(found))
        if isinstance(result, DeperError)
        else Described(image, result, None, len(found))
        for image, result in zip(_with_progress(found), results, strict=True)
    )


def _plainly(
    images: Sequence[Path], name: _Path, prompt: str, max_pixels: int | None, decoding: Decoding
) -> Iterator[Any]:
    """With a backbone alone: one user turn, of the picture and then `prompt`."""
    if max_pixels is not None and max_pixels < 1:
        raise DeperError(f"--max-pixels must be over 0, not {max_pixels}.")
    cache_compilations()
    backbone = Backbone.load(name, max_pixels=max_pixels)
    no_soft_tokens = np.zeros((0, backbone.decoder.config.width), np.float32)

    def requests(picture: Picture) -> list[Request]:
        turn = ("user", [read_picture(backbone, picture), prompt])
        return [Request(backbone.prompt([turn]), no_soft_tokens)]  # type: ignore[list-item]

    return describe_in_batches(images, requests, TextGenerator(backbone), decoding)


def _with_progress(images: Sequence[Path]) -> Iterator[Path]:
    """Logs whole lines, since a bar would be torn by the descriptions that are printed between."""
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
