"""The programs of a gazing-pattern config, for data of COCO's size."""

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
from deper_jax.gaze import needs
from deper_jax.gaze.decoding import point, search
from deper_jax.gaze.examples import Example
from deper_jax.gaze.experiment import TASKS
from deper_jax.gaze.features import FeatureExtractor, View
from deper_jax.gaze.inputs import PhotoInputs, stacked
from deper_jax.gaze.model import GazeModel
from deper_jax.gaze.stages.reward import Frequencies
from deper_jax.gaze.trained import last_stage
from deper_jax.models.gaze.config import GazeConfig
from deper_jax.models.outlines import outline
from deper_jax.training.mesh import Mesh
from deper_jax.training.programs import (
    Program,
    calling,
    on_first_chip,
    repeated,
    size_on_a_chip,
    training,
)

_WORDS, _NGRAMS, _LABELS = 10_000, 4_000_000, 1600
_BOTTOM_UP_WIDTH, _GLOVE_WIDTH = 2048, 300


class _AbstractSight(FeatureExtractor):
    """Its features are zeros, of the shapes that the ResNet or a bottom-up file would give."""

    def __init__(self, config: ConfigDict) -> None:
        features = np.zeros((config.data.max_regions, _BOTTOM_UP_WIDTH), np.float32)
        file: Any = SimpleNamespace(width=_BOTTOM_UP_WIDTH, features=lambda _: features)
        find: Any = lambda _, name: outline(name)  # noqa: E731
        super().__init__(config, (), file if config.data.features else None, find)
        self._shapes = functools.cache(self._shape)

    def _grid(self, view: View, trunk: bool = False) -> np.ndarray:
        return np.zeros(self._shapes(trunk), np.float16)

    def _shape(self, trunk: bool) -> tuple[int, ...]:
        size, kind = self.config.encoder.size, type(self.resnet)
        pixels = jax.ShapeDtypeStruct((size, size, 3), np.float32)
        return jax.eval_shape(kind.trunk if trunk else kind.__call__, self.resnet, pixels).shape


def programs(config: ConfigDict, mesh: Mesh) -> Iterator[Program]:
    extractor = _AbstractSight(config)
    inputs, examples = PhotoInputs(config, extractor, Vocabulary(())), [_example(config)]
    widths: Any = extractor.widths() | {"glove_width": _GLOVE_WIDTH if config.data.glove else None}
    sizes = GazeConfig(words=_WORDS, labels=_LABELS, **widths, **config.model)
    model = nnx.eval_shape(functools.partial(GazeModel, config, sizes), last_stage(inputs))
    held = size_on_a_chip(extractor.resnet) if needs.encoder(config) else 0

    for name in needs.stages(config):
        task = TASKS[name](inputs, examples)
        if name != "pointer":
            keys, counts = (
                jax.ShapeDtypeStruct((_NGRAMS,), kind) for kind in ("uint32", "float32")
            )
            task.frozen = Frequencies(keys, keys, counts, jax.ShapeDtypeStruct((), np.float32))
        batch = functools.partial(_batch, task, examples)
        yield training(task, model, mesh, batch, task.settings.batch, held)

    def predicting(name: str, function: Any, network: Any, *one: Any, **named: Any) -> Program:
        """Each host predicts for its share of the photos, on its first chip."""
        rows = config.evaluation.batch
        arguments = on_first_chip((network, *repeated(stacked([one]), rows)), mesh)
        beside = held + size_on_a_chip(model) - size_on_a_chip(network)
        return calling(name, function, *arguments, chips=1, batch=rows, beside=beside, **named)

    view = examples[0].view
    if "pointer" in needs.stages(config):
        yield predicting(
            "pointing", point, model.pointer, inputs.for_pointer(view), inputs.offered(())
        )
    if "captioner" in needs.stages(config):
        limits = {"max_words": config.evaluation.max_tokens, "beams": config.evaluation.beams}
        scene = inputs.for_captioner(view)
        yield predicting("decoding", search, model.captioner, scene, inputs.order(()), **limits)


def _batch(task: Any, examples: list[Example]) -> Any:
    return repeated(task.batch(0, examples), 1)


def _example(config: ConfigDict) -> Example:
    count = config.data.max_regions
    regions = Regions(np.tile(np.array([0, 0, 1, 1], np.float32), (count, 1)), ("",) * count)
    photo = Photo(
        id="", name="", path=Path(), size=None, split="train", captions=("",), labelled=regions
    )
    return Example(photo, View(Path(), "", regions), (tuple(range(count)),))
