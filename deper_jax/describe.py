"""`deper describe`: files and folders of pictures, with whichever kind of model is named."""

import contextlib
import datetime
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from deper_jax.data.images import ImageError, Picture, find_images, verify_image
from deper_jax.data.text.description import Description, check_max_chars
from deper_jax.data.xmp import MAX_ALT_CHARS
from deper_jax.errors import DeperError, unknown
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.describing import (
    TOGETHER,
    BatchDecoder,
    Decoding,
    WorkOrder,
    describe_in_batches,
    read_picture,
)
from deper_jax.models.vlm.generation import Request, TextGenerator
from deper_jax.storage.compilations import cache_compilations
from deper_jax.storage.descriptions.destinations import Destinations, Unfinished
from deper_jax.storage.descriptions.file import Author, DescriptionFile
from deper_jax.storage.descriptions.sidecars import SIDECARS
from deper_jax.storage.persona import Persona
from deper_jax.storage.run import Run
from deper_jax.storage.starters import starter_folder

log = logging.getLogger(__name__)

_PLAIN_MAX_TOKENS = 256
_PROGRESS_SECONDS = 3

_Path = str | os.PathLike[str]
_Asked = Sequence[tuple[Path, Sequence[Author]]]
_Result = Sequence[Description] | DeperError
_Item = TypeVar("_Item")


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
    dtype: str | None = None,
    out: _Path | None = None,
    sidecar: str | None = None,
    hide_torch: bool = False,
) -> Iterator[Described]:
    """Yields each picture's result as soon as it is made. Folders are searched to any depth.

    Args:
        model: A run of either paper, or a model on the hub. By default it is the starter model.
        personas: Persona files. Without any, the manner is the model's average one.
        regions: For a captioner, a COCO instances file or a feature file.
        backbone: In place of a run, a plain Qwen-VL or SmolVLM. It is asked the `prompt`, sees
            at most `max_pixels`, and gives its raw text. `dtype` is as a config's `backbone.dtype`.
        out: A .csv, .tsv or .jsonl file, to which each result is added before it is yielded.
        sidecar: "txt" or "xmp", to write each result beside its picture. With this or `out`,
            pictures that have their text there are passed over. Nothing is written until the
            results are iterated over.
        hide_torch: Unless a captioner may need PyTorch, keep this process from ever importing it.
            That saves the seconds which `transformers` would spend on it.
    """
    if backbone is None and (prompt, max_pixels, dtype) != (None, None, None):
        raise DeperError(
            "--dtype, --prompt and --max-pixels go with --backbone. A run keeps its own."
        )
    if backbone is not None and (prompt is None or personas or model is not None):
        raise DeperError("--backbone needs --prompt, and takes no --persona or --model.")
    if backbone is not None and max_chars is not None:
        raise DeperError("--backbone gives the model's raw text, and takes no --max-chars.")
    if sidecar is not None and sidecar not in SIDECARS:
        raise unknown("sidecar", sidecar, SIDECARS)
    if sidecar is not None and len(personas) > 1:
        raise DeperError("A sidecar holds one text. Give one --persona, or use --out for several.")
    if sidecar == "xmp" and max_chars is None:
        max_chars = MAX_ALT_CHARS
    check_max_chars(max_chars)
    limit = _PLAIN_MAX_TOKENS if max_tokens is None else max_tokens
    plain = Decoding(limit, None, temperature, seed, raw=True)  # It checks these for every model.
    found = find_images([images] if isinstance(images, str | os.PathLike) else images)
    limits: Any = {"max_tokens": max_tokens, "max_chars": max_chars}

    run = None if model is None else Run.find(model)
    is_captioner = run is not None and run.fields["experiment"] == "gaze"
    if hide_torch and not is_captioner:
        sys.modules.setdefault("torch", None)  # type: ignore[arg-type]
    if run is not None and is_captioner:
        if personas or temperature:
            raise DeperError(f"{model} is a captioner: it takes no --persona or --temperature.")
        source = _captioner(run, regions, limits)
    elif regions is not None:
        raise DeperError("--regions goes with a run of the gazing-pattern paper.")
    elif backbone is not None:
        source = _plain_backbone(backbone, str(prompt), max_pixels, dtype or "auto", plain)
    else:
        source = _personalizer(run, personas, limits | {"temperature": temperature, "seed": seed})

    if out is not None or sidecar is not None:
        return _written(found, source, out, sidecar)
    results = source.describe([(image, source.authors) for image in found])
    return (
        _described(image, result, len(found))
        for image, result in zip(_with_progress(found), results, strict=True)
    )


class _Source(NamedTuple):
    """A model that is not loaded until `describe` is called, with pictures and their authors."""

    authors: Sequence[Author]
    describe: Callable[[_Asked], Iterator[Any]]


def _personalizer(run: Run | None, files: Sequence[_Path], options: Any) -> _Source:
    personas = [Persona.load(path) for path in files]
    authors = [
        Author.of(Path(path).stem, persona.model_id, *persona.contents)
        for path, persona in zip(files, personas, strict=True)
    ]
    voices = dict(zip(authors, personas, strict=True))
    if not personas:
        run = run or Run.open(starter_folder())
        authors = [Author.of("", run.weights["id"])]

    def describe(asked: _Asked) -> Iterator[Any]:
        from deper_jax.deper.personalizer import Personalizer  # A plain backbone does without it.

        pairs = ((image, [voices.get(author) for author in own]) for image, own in asked)
        return Personalizer.load(run, personas=personas).describe_pairs(pairs, **options)

    return _Source(authors, describe)


def _captioner(run: Run, regions: _Path | None, limits: Any) -> _Source:
    def describe(asked: _Asked) -> Iterator[Any]:
        from deper_jax.gaze.captioner import Captioner  # It takes a while to import.

        captions = Captioner.load(run, regions).describe_each([i for i, _ in asked], **limits)
        return (each if isinstance(each, DeperError) else [each] for each in captions)

    return _Source([Author.of("", run.weights["id"])], describe)


def _plain_backbone(
    name: _Path, prompt: str, max_pixels: int | None, dtype: str, decoding: Decoding
) -> _Source:
    """It is given one user turn, of the picture and then `prompt`."""
    if max_pixels is not None and max_pixels < 1:
        raise DeperError(f"--max-pixels must be over 0, not {max_pixels}.")

    def describe(asked: _Asked) -> Iterator[Any]:
        cache_compilations()
        backbone = Backbone.load(name, dtype=dtype, max_pixels=max_pixels)

        def orders(picture: Picture, _: Sequence[Author]) -> list[WorkOrder]:
            return [
                WorkOrder.of(Request.plain(backbone, [read_picture(backbone, picture), prompt]))
            ]

        decoder = BatchDecoder(orders, TextGenerator(backbone), decoding)
        return describe_in_batches(asked, lambda _: decoder)

    return _Source([Author.of("", Path(name).resolve().name, prompt)], describe)


def _written(
    images: Sequence[Path], source: _Source, out: _Path | None, sidecar: str | None
) -> Iterator[Described]:
    """Describes what the file or the sidecars lack, and loads no model if that is nothing."""
    opened = contextlib.nullcontext() if out is None else DescriptionFile.open(out, source.authors)
    with opened as file:
        destinations = Destinations(source.authors, file, SIDECARS[sidecar]() if sidecar else None)
        left = list(destinations.unfinished(images))
        if len(left) < len(images):
            log.info(
                "%d of %d images have their text already.", len(images) - len(left), len(images)
            )
        results = _when_needed(
            source, [(each.image, each.authors) for each in left if each.authors]
        )
        for picture in _with_progress(left):
            new = next(results) if picture.authors else []
            result = new if isinstance(new, DeperError) else _stored(destinations, picture, new)
            yield _described(picture.image, result, len(images))


def _stored(destinations: Destinations, picture: Unfinished, new: list[Description]) -> _Result:
    try:
        return destinations.write(picture, new)
    except DeperError as error:
        if isinstance(error, OSError):  # Such as a full disk, which would stop every picture.
            raise
        return error


def _described(image: Path, result: _Result, total: int) -> Described:
    if isinstance(result, DeperError):
        return Described(image, (), result, total)
    return Described(image, result, None, total)


def _when_needed(source: _Source, asked: _Asked) -> Iterator[Any]:
    """Damaged pictures are all that a finished folder has left, and they need no model."""
    for done, (image, _) in enumerate(asked):
        try:
            verify_image(image)
        except ImageError as error:
            yield error
        else:
            yield from source.describe(asked[done:])
            return


def _with_progress(images: Sequence[_Item]) -> Iterator[_Item]:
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
