"""Builds DEPER and its baselines for `plan`, on made-up trials that reach the config's limits."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from deper_jax.data.study.trial import Trial
from deper_jax.deper.abstract_models import AbstractFrozen
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.methods import METHODS, DeperMethod, Method
from deper_jax.deper.predictions import shared_generator
from deper_jax.deper.readings import encode_trials, having_read
from deper_jax.experiment import StandIn
from deper_jax.models.vlm import fast_path
from deper_jax.storage.persona import Persona
from deper_jax.storage.weights import weights_of
from deper_jax.training.mesh import Mesh
from deper_jax.training.programs import (
    Program,
    on_first_chip,
    program_of,
    size_on_a_chip,
)
from deper_jax.training.progress import Progress
from deper_jax.training.stage import Stage

_SUBJECTS = 32
# The pictures of COCO 2017 (train and val) and of Flickr30k.
_PICTURES = {"coco_ln": 123_287, "flickr30k_ln": 31_783, "deper_flickr30k": 31_783}


def stand_in(config: ConfigDict, mesh: Mesh) -> StandIn:
    """Builds the config's model, stages and prediction programs from shapes alone."""
    config = copy.deepcopy(config)
    config.cache.prefix_gb = 0.0  # A large study's prefixes are read in the step.
    frozen, kind = AbstractFrozen(config, mesh), METHODS[config.method]
    inputs, subjects = TrialInputs(config, frozen), [str(number) for number in range(_SUBJECTS)]
    model = nnx.eval_shape(lambda: kind(inputs, subjects).model)
    held = size_on_a_chip((mesh.place(frozen.backbone.decoder), frozen.tower))
    picture_bytes = frozen.image_tokens("").features.nbytes
    if kind is DeperMethod and not config.data.manner_only:
        held += size_on_a_chip(frozen.encoder.model)
        picture_bytes += frozen.patches("").nbytes

    def resident(stage: Stage) -> int:
        return held - size_on_a_chip(mesh.place(stage.frozen))

    stages = []
    for stage in kind.stages:  # Two images, each with as many trials as a batch takes of one.
        viewers = range(config.stages[stage.name].per_image)
        trials = [_trial(config, subjects[n % _SUBJECTS], image) for image in "ab" for n in viewers]
        stages.append(stage(inputs, trials, subjects))
    zeros = {name: np.zeros(w.shape, w.dtype) for name, w in weights_of(model).items()}
    predicting = _predicting(kind(inputs, subjects, zeros), mesh, held + size_on_a_chip(model))
    return StandIn(model, stages, predicting, resident, picture_bytes, _PICTURES.get(config.name))


def _predicting(method: Method, mesh: Mesh, held: int) -> Iterator[Program]:
    """Rehearses an evaluation, and yields the programs that it calls.

    It needs the most room where no two sequences share an image.
    """
    config, inputs = method.config, method.inputs
    frozen: Any = inputs.frozen
    tower_inputs = on_first_chip((frozen.tower, *frozen.tower_arguments), mesh)
    tower, resident = type(frozen.tower).__call__, held - size_on_a_chip(frozen.tower)
    program = program_of("vision tower", tower, *tower_inputs, chips=1, batch=1, resident=resident)
    yield program._replace(share=1.0)  # Each chip reads pictures of its own.

    trials = [_trial(config, method.subjects[0]) for _ in range(config.data.k_support)]
    embedding = having_read(method, trials, Progress()).embed(trials, seen=True)
    examples, decoder = method.examples(trials), method.backbone.decoder
    if isinstance(method, DeperMethod):
        resident = held - size_on_a_chip((decoder.embedding, method.model.deper))
        yield frozen.team.program("enrolment", encode_trials, resident)

    persona = Persona(embedding=embedding, model_id="", model_name="", examples=examples)
    requests = [method.requests("", [persona])[0] for _ in range(config.evaluation.batch)]
    generator, resident = shared_generator(method), held - size_on_a_chip(decoder)
    generator.generate(requests, config.evaluation.max_tokens)
    generator.losses(requests, [inputs.reply(trials[0])] * len(requests))
    yield frozen.team.program("prefixes", fast_path.read_prefixes, resident)
    yield frozen.team.program("decoding", fast_path.generate, resident)
    yield frozen.team.program("reference loss", fast_path.reply_losses, resident)


def _trial(config: ConfigDict, subject: str = "", image: str = "") -> Trial:
    words = "word " * max(config.data.max_tokens, config.model.max_words)
    boxes = np.tile(np.array([0.25, 0.25, 0.75, 0.75, 1], np.float32), (config.model.max_boxes, 1))
    return Trial(
        image=Path(image),
        name=image,
        subject=subject,
        split="train",
        description=words,
        boxes=boxes,
    )
