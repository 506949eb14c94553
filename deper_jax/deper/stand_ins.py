"""Builds DEPER and its baselines for `plan`, on made-up trials that reach the config's limits."""

import copy
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from deper_jax.data.study.trial import Trial
from deper_jax.deper.abstract_models import AbstractFrozen
from deper_jax.deper.inputs import TrialInputs
from deper_jax.deper.methods import METHODS, DeperMethod
from deper_jax.experiment import StandIn
from deper_jax.models.buckets import bucket
from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.backbone import Prompt
from deper_jax.models.vlm.generation import TextGenerator
from deper_jax.models.vlm.packing import pack_suffixes, pad_prefixes
from deper_jax.storage.persona import Persona
from deper_jax.training.mesh import Mesh
from deper_jax.training.programs import (
    Program,
    on_first_chip,
    program_of,
    size_on_a_chip,
)
from deper_jax.training.stage import Stage, repeated

_SUBJECTS = 32


def stand_in(config: ConfigDict, mesh: Mesh) -> StandIn:
    """Builds the config's model, stages and prediction programs from shapes alone."""
    config = copy.deepcopy(config)
    config.cache.prefix_gb = 0.0  # A large study's prefixes are read in the step.
    frozen, kind = AbstractFrozen(config, mesh.host()), METHODS[config.method]
    inputs, subjects = TrialInputs(config, frozen), [str(number) for number in range(_SUBJECTS)]
    model = nnx.eval_shape(lambda: kind(inputs, subjects).model)
    held = size_on_a_chip((mesh.host().place(frozen.backbone.decoder), frozen.tower))
    held += size_on_a_chip(frozen.encoder.model) if kind is DeperMethod else 0

    def resident(stage: Stage) -> int:
        """Returns the bytes that a chip holds for prediction, beside what the stage holds.

        The stage's own frozen weights are those that describe, unless they span hosts.
        """
        return held - (0 if mesh.spans_hosts else size_on_a_chip(mesh.place(stage.frozen)))

    stages = []
    for stage in kind.stages:  # Two images, each with as many trials as a batch takes of one.
        viewers = range(config.stages[stage.name].per_image)
        trials = [_trial(config, subjects[n % _SUBJECTS], image) for image in "ab" for n in viewers]
        stages.append(stage(inputs, trials, subjects))
    predicting = _predicting(inputs, model, mesh, held + size_on_a_chip(model))
    return StandIn(model, stages, predicting, resident)


def _predicting(inputs: TrialInputs, model: Any, mesh: Mesh, held: int) -> Iterator[Program]:
    frozen: Any = inputs.frozen
    tower_inputs = on_first_chip((frozen.tower, *frozen.tower_arguments), mesh)
    tower, resident = type(frozen.tower).__call__, held - size_on_a_chip(frozen.tower)
    yield program_of("vision tower", tower, *tower_inputs, chips=1, batch=1, resident=resident)

    decoder = mesh.host().place(frozen.backbone.decoder)
    resident = held - size_on_a_chip(decoder)
    if getattr(model, "lora", None) is not None:
        decoder = model.lora(decoder)
    prompt = _prompt(METHODS[inputs.config.method], inputs)
    yield from _generating(inputs, prompt, decoder, mesh.host(), resident)


def _generating(
    inputs: TrialInputs, prompt: Prompt, decoder: Any, host: Mesh, resident: int
) -> Iterator[Program]:
    """Yields the programs that generate descriptions and compute the references' losses.

    A host evaluates by itself. It needs the most room where no two sequences share an image.
    """
    config, backbone = inputs.config, inputs.frozen.backbone
    prefixes = pad_prefixes([prompt])
    rows = TextGenerator(backbone, config.evaluation.batch).images_at_once(prefixes.ids.shape[1], 1)
    call = functools.partial(program_of, chips=host.size, batch=rows, resident=resident)

    prefixes = repeated(prefixes, rows)
    yield call("prefixes", fast_path.read_prefixes, decoder, prefixes)

    prefix = host.split(jax.eval_shape(fast_path.read_prefixes, decoder, prefixes))
    tokens = sum(token < 0 for token in prompt.tail)
    soft = jax.ShapeDtypeStruct((rows, 1, tokens, decoder.config.width), np.float32)
    shifts = None
    if config.steering.enabled and METHODS[config.method] is DeperMethod:
        shifts = soft.update(shape=(rows, 1, decoder.config.layers, decoder.config.width))
    yield call(
        "decoding",
        fast_path.generate,
        *(decoder, prefix, np.array(prompt.tail, np.int32), soft, shifts),
        active=np.ones((rows, 1), bool),
        stop_ids=backbone.chat.stop_ids,
        capacity=bucket(config.evaluation.max_tokens, steps=1),
        max_tokens=config.evaluation.max_tokens,
        temperature=0.0,
    )
    suffixes = repeated(pack_suffixes(prompt.tail, [[inputs.reply(_trial(config))]], 1), rows)
    yield call("reference loss", fast_path.reply_losses, decoder, prefix, suffixes, soft, shifts)


def _prompt(kind: Any, inputs: TrialInputs) -> Prompt:
    if kind.stages:
        return inputs.soft_prompt("")
    method, trials = kind(inputs, []), [_trial(inputs.config)] * inputs.config.data.k_support
    embedding, examples = method.embed(trials, False), method.examples(trials)
    persona = Persona(embedding=embedding, model_id="", model_name="", examples=examples)
    return method.requests("", [persona])[0].prompt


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
