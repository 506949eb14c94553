"""Builds a gazing-pattern config for `plan`, on made-up data of COCO's size."""

import functools
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from deper_jax.data.coco.photos import Photo, Regions
from deper_jax.data.text.vocabulary import Vocabulary
from deper_jax.experiment import StandIn
from deper_jax.gaze.decoding import point, search
from deper_jax.gaze.examples import Example
from deper_jax.gaze.features import FeatureExtractor, View
from deper_jax.gaze.inputs import PhotoInputs, stacked
from deper_jax.gaze.model import GazeModel
from deper_jax.gaze.stages import STAGES
from deper_jax.gaze.stages.reward import Frequencies
from deper_jax.models.gaze.config import GazeConfig
from deper_jax.models.hub import Pretrained
from deper_jax.models.outlines import outline
from deper_jax.training.mesh import Mesh
from deper_jax.training.programs import (
    Program,
    on_first_chip,
    program_of,
    size_on_a_chip,
)
from deper_jax.training.stage import repeated

_WORDS, _NGRAMS, _LABELS = 10_000, 4_000_000, 1600
_BOTTOM_UP_WIDTH, _GLOVE_WIDTH = 2048, 300


class _AbstractExtractor(FeatureExtractor):
    """An extractor that gives zeros, in the shapes that the ResNet or a bottom-up file would."""

    def __init__(self, config: ConfigDict) -> None:
        features = np.zeros((config.data.max_regions, _BOTTOM_UP_WIDTH), np.float32)
        file: Any = SimpleNamespace(width=_BOTTOM_UP_WIDTH, features=lambda _: features)
        super().__init__(config, (), file if config.data.features else None)
        self._shapes = functools.cache(self._shape)

    def _pretrained(self, part: str) -> Pretrained:
        return outline(self.config[part].name)

    def _grid(self, view: View, trunk: bool = False) -> np.ndarray:
        return np.zeros(self._shapes(trunk), np.float16)

    def _shape(self, trunk: bool) -> tuple[int, ...]:
        size, kind = self.config.encoder.size, type(self.resnet)
        pixels = jax.ShapeDtypeStruct((size, size, 3), np.float32)
        return jax.eval_shape(kind.trunk if trunk else kind.__call__, self.resnet, pixels).shape


def stand_in(config: ConfigDict, mesh: Mesh) -> StandIn:
    """Builds the config's model, stages and prediction programs from shapes alone."""
    extractor = _AbstractExtractor(config)
    inputs, example = PhotoInputs(config, extractor, Vocabulary(())), _example(config)
    widths: Any = extractor.widths() | {"glove_width": _GLOVE_WIDTH if config.data.glove else None}
    sizes = GazeConfig(words=_WORDS, labels=_LABELS, **widths, **config.model)
    model = nnx.eval_shape(functools.partial(GazeModel, config, sizes), extractor.tuned_stage)
    held = size_on_a_chip(extractor.resnet) if inputs.variant.uses_resnet else 0

    stages = [STAGES[name](inputs, [example]) for name in inputs.variant.stages]
    keys, counts = (jax.ShapeDtypeStruct((_NGRAMS,), kind) for kind in ("uint32", "float32"))
    for stage in stages:
        if stage.name != "pointer":
            stage.frozen = Frequencies(keys, keys, counts, jax.ShapeDtypeStruct((), np.float32))
    return StandIn(
        model, stages, _predicting(model, inputs, example.view, mesh, held), lambda _: held
    )


def _predicting(
    model: GazeModel, inputs: PhotoInputs, view: View, mesh: Mesh, held: int
) -> Iterator[Program]:
    config, variant = inputs.config, inputs.variant

    def predicting(name: str, function: Any, network: Any, *one: Any, **named: Any) -> Program:
        """Each host predicts for its share of the photos, on its first chip."""
        rows = config.evaluation.batch
        arguments = on_first_chip((network, *repeated(stacked([one]), rows)), mesh)
        resident = held + size_on_a_chip(model) - size_on_a_chip(network)
        return program_of(
            name, function, *arguments, chips=1, batch=rows, resident=resident, **named
        )

    if variant.has_pointer:
        yield predicting(
            "pointing", point, model.pointer, inputs.for_pointer(view), inputs.offered(())
        )
    if variant.has_captioner:
        limits = {"max_words": config.evaluation.max_tokens, "beams": config.evaluation.beams}
        scene = inputs.for_captioner(view)
        yield predicting("decoding", search, model.captioner, scene, inputs.order(()), **limits)


def _example(config: ConfigDict) -> Example:
    count = config.data.max_regions
    regions = Regions(np.tile(np.array([0, 0, 1, 1], np.float32), (count, 1)), ("",) * count)
    photo = Photo(
        id="", name="", path=Path(), size=None, split="train", captions=("",), labelled=regions
    )
    return Example(photo, View(Path(), "", regions), (tuple(range(count)),))
