"""A step of NIC with a gazing pattern, and SCST's reward, on generated captions."""

from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from benchmarks.speed import settings
from benchmarks.speed.cases import Setup, Work
from benchmarks.speed.ours.training import stepper
from deper_jax.data.coco.photos import NO_REGIONS, Photo
from deper_jax.data.text.vocabulary import END
from deper_jax.gaze.examples import Example
from deper_jax.gaze.features import View
from deper_jax.gaze.stages.captioner import CaptionBatch, CaptionerStage
from deper_jax.gaze.stages.reward import Frequencies, Text, cider_d
from deper_jax.models.gaze.captioner import CaptionNetwork
from deper_jax.models.gaze.config import GazeConfig
from deper_jax.models.gaze.regions import Order, RegionInputs, Scene
from deper_jax.storage.weights import weights_of

_REGIONS, _REFERENCES, _MOST_WORDS = 36, 5, 16


def train(setup: Setup) -> Work:
    """The answers come from a step without dropout. The steps that are timed have it."""
    fields, random = settings.captioner(setup.model), np.random.default_rng(0)
    config, stage = settings.fields(**fields), fields["stages"]["captioner"]
    sizes, photos = GazeConfig(**fields["sizes"]), stage["batch"]
    captioner = CaptionNetwork(sizes, "nic", nnx.Rngs(0), gaze=True, last_stage=None)

    shape, longest = (photos, _REGIONS), config.model.max_sequence
    regions = RegionInputs(
        random.random((*shape, sizes.region_features), np.float32),
        random.integers(sizes.labels, size=shape, dtype=np.int32),
        np.sort(random.random((*shape, 2, 2), np.float32), axis=2).reshape(*shape, 4),
        np.ones(shape, bool),
    )
    lengths = random.integers(1, 5, photos, dtype=np.int32)
    batch = CaptionBatch(
        Scene(random.random((photos, sizes.image_features), np.float32), regions, None),
        Order(random.integers(_REGIONS, size=(photos, longest), dtype=np.int32), lengths),
        _texts(random, (photos, stage["per_image"]), sizes.words),
        np.zeros(photos, np.float32),
    )

    photo = Photo(
        id="", name="", path=None, size=None, split="train", captions=("",), labelled=NO_REGIONS
    )
    inputs: Any = settings.Fields(config=config)
    objective = CaptionerStage(inputs, [Example(photo, View(Path(), "", NO_REGIONS), ((),))])
    model = nnx.Dict(captioner=captioner)
    optimizer = {name: stage[name] for name in ("momentum", "clip_value")}
    step, flops = stepper(objective, model, batch, clip=0.0, **optimizer)

    def plain_loss(model: Any) -> Any:
        return objective.cross_entropy(model.captioner, jax.device_put(batch), None)[0]

    loss, gradients = jax.device_get(jax.jit(jax.value_and_grad(plain_loss))(model))
    answers = {"loss": loss, "gradient": weights_of(gradients)["captioner.language.image.kernel"]}
    given = {
        "weights": jax.device_get(weights_of(captioner)),
        "image": batch.scene.image,
        "regions": tuple(regions[:3]),
        "gaze": tuple(batch.gaze),
        "captions": tuple(batch.captions),
    }
    return Work(lambda: step() | answers, given, flops)


def reward(setup: Setup, photos: int, texts: int) -> Work:
    """Each text is one of its photo's references, with a third of the words replaced."""
    random = np.random.default_rng(0)
    references = _texts(random, (photos, _REFERENCES), 10_000)
    said = jax.tree.map(lambda x: x[:, np.arange(texts) % _REFERENCES], references)
    others = _texts(random, (photos, texts), 10_000).words
    said = said._replace(words=np.where(random.random(others.shape) < 1 / 3, others, said.words))
    # pycocoevalcap takes the references of each text for a document.
    frequencies = Frequencies.of(jax.tree.map(lambda x: x.repeat(texts, axis=0), references))
    arguments = jax.device_put((said, references, frequencies))
    rewards = jax.jit(jax.vmap(cider_d, (0, 0, None)))
    given = {"texts": tuple(said), "references": tuple(references)}
    return Work(lambda: {"rewards": np.asarray(rewards(*arguments)).ravel()}, given)


def _texts(random: np.random.Generator, shape: tuple[int, int], vocabulary: int) -> Text:
    """As long as COCO's, with the end token, and with frequent and rare words."""
    length = random.normal(11.5, 2.4, shape).round().clip(8, _MOST_WORDS + 1).astype(np.int32)
    words = 2 + (random.zipf(1.3, (*shape, _MOST_WORDS + 1)) - 1) % (vocabulary - 2)
    real = np.arange(_MOST_WORDS + 1) < length[..., None] - 1
    return Text(np.where(real, words, END).astype(np.int32), length)
