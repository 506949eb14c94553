"""A gazing-pattern run at work on any pictures."""

import functools
import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from PIL import Image

from deper_jax.config import config_of
from deper_jax.data import copies
from deper_jax.data.coco.bottom_up import open_features
from deper_jax.data.coco.photos import Regions
from deper_jax.data.images import ImageError, Picture, as_pictures, open_image
from deper_jax.data.text.description import Description, check_max_chars, shorten
from deper_jax.errors import DeperError
from deper_jax.gaze import needs
from deper_jax.gaze.decoding import fixed_random, predict_captions, predict_gaze
from deper_jax.gaze.features import View
from deper_jax.gaze.region_finder import RegionFinder
from deper_jax.gaze.rules import by_rule
from deper_jax.gaze.trained import TrainedGaze
from deper_jax.report.drawing import draw_sequence
from deper_jax.storage.fields import is_gaze
from deper_jax.storage.run import Run

log = logging.getLogger(__name__)

_MAX_WORDS = 1000


class Caption(Description):
    """Text with its `gaze`: for each region in turn a `label`, and a `box` in fractions."""

    gaze: list[dict[str, Any]]

    def draw(self, image: Picture) -> Image.Image:
        """The picture that was described, with the numbered regions on it."""
        return draw_sequence(open_image(image), self.gaze)


class Captioner:
    """Made by `Captioner.load`."""

    def __init__(self, trained: TrainedGaze, boxes: Path | None) -> None:
        self._trained, self._viewer = trained, RegionFinder(trained.inputs.extractor, boxes)

    @classmethod
    def load(
        cls, run: str | os.PathLike[str], regions: str | os.PathLike[str] | None = None
    ) -> Self:
        """Opens the folder that `train` wrote. Its data is not needed.

        `regions` is a COCO instances file, or a feature file for a run that was trained on one.
        Without it, regions come from the detector.
        """
        opened = Run.open(run)
        if not is_gaze(opened.config):
            raise DeperError(f"{run} is a DEPER run. Open it with deper_jax.Personalizer.")
        config, given = (
            config_of(opened.config),
            None if regions is None else copies.local_copy(regions),
        )
        boxes = given if given and given.suffix.lower() == ".json" else None
        features = None if boxes else given or config.data.features * needs.feature_file(config)
        if features and not given and not copies.local_copy(features).exists():
            raise DeperError(
                f"{run} reads bottom-up features, which are no longer at {features}. "
                "Give a file with those of your pictures as --regions."
            )
        classes = opened.record["classes"]
        file = open_features(copies.local_copy(features), classes) if features else None
        return cls(TrainedGaze.of(opened, file), boxes)

    def describe(
        self,
        images: Iterable[Picture] | Picture,
        *,
        max_tokens: int | None = None,
        max_chars: int | None = None,
    ) -> list[Caption]:
        """For each file or PIL image. Without a captioner, the text lists the sequence's labels.

        Where `max_tokens` or `max_chars` is given, a caption that runs into it is cut back.
        """
        captions = []
        for result in self._describe_each(as_pictures(images), max_tokens, max_chars):
            if isinstance(result, ImageError):
                raise result
            captions.append(result)
        return captions

    def _describe_each(
        self, pictures: Iterable[Picture], max_tokens: int | None, max_chars: int | None
    ) -> Iterator[Caption | ImageError]:
        check_max_chars(max_chars)
        settings, waiting = self._trained.inputs.config.evaluation, iter(pictures)
        limit = settings.max_tokens if max_tokens is None else max_tokens
        if not 1 <= limit <= _MAX_WORDS:
            raise DeperError(f"The limit on words must be from 1 to {_MAX_WORDS}, not {limit}.")
        while some := list(itertools.islice(waiting, settings.batch)):
            seen = list(map(self._viewer.view, some))
            captions = self._captions([v for v in seen if isinstance(v, View)], limit)
            if (max_tokens, max_chars) != (None, None):
                captions = (shorten(each, max_chars, whole_words=True) for each in captions)
            yield from (each if isinstance(each, ImageError) else next(captions) for each in seen)

    def _captions(self, views: Sequence[View], limit: int) -> Iterator[Caption]:
        model, inputs = self._trained.model, self._trained.inputs
        gazes = [inputs.within_limits(self._choose(view.regions)) for view in views]
        if "pointer" in needs.stages(inputs.config):
            gazes = predict_gaze(model, inputs, list(zip(views, gazes, strict=True)))
        elif needs.every_region(inputs.config):
            gazes = [inputs.every_region(view, fixed_random(inputs)) for view in views]
        requests = list(zip(views, gazes, strict=True))
        chosen = [view.regions.take(gaze) for view, gaze in requests]
        if inputs.config.captioner == "none":
            texts = [(", ".join(regions.names), False) for regions in chosen]
        else:
            texts = list(predict_captions(model, inputs, requests, limit))
        for regions, text in zip(chosen, texts, strict=True):
            caption = Caption(*text)
            caption.gaze = regions.as_json()
            yield caption

    def _choose(self, regions: Regions) -> tuple[int, ...]:
        """The regions that stand in for a true caption's."""
        return by_rule("person_first", regions) if self._lacks_truth else ()

    @functools.cached_property
    def _lacks_truth(self) -> bool:
        config = self._trained.inputs.config
        if lacks := needs.true_regions(config):
            log.warning(
                "This run was trained on the regions that a true caption names. In their place "
                "it is given two: a person first, and then the largest."
            )
        return lacks
