"""Attention on Attention (Huang et al., 2019), with the three methods of `language.py`."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from deper_jax.models.dropout import Dropout
from deper_jax.models.gaze.config import GazeConfig
from deper_jax.models.gaze.language import Vector
from deper_jax.models.gaze.layers import IMPOSSIBLE, LSTM, Hidden, standardise
from deper_jax.models.gaze.regions import Scene
from deper_jax.models.stack import stack


class Memory(NamedTuple):
    """The regions' keys and values, which are computed once for all queries."""

    keys: Float[Array, "regions heads depth"]
    values: Float[Array, "regions heads depth"]
    mask: Bool[Array, " regions"]


class AoA(nnx.Module):
    """A gated linear unit over [the result of multi-head attention; the query]."""

    def __init__(self, config: GazeConfig, rngs: nnx.Rngs) -> None:
        self.config = config
        self.query = nnx.Linear(config.width, config.width, rngs=rngs)
        self.key_and_value = nnx.Linear(config.width, 2 * config.width, rngs=rngs)
        self.gated = nnx.Linear(2 * config.width, 2 * config.width, rngs=rngs)

    def memory(self, x: Float[Array, "regions width"], mask: Bool[Array, " regions"]) -> Memory:
        both = self.key_and_value(x).reshape(len(x), 2, self.config.heads, -1)
        return Memory(both[:, 0], both[:, 1], mask)

    def __call__(
        self, x: Float[Array, "*queries width"], memory: Memory, dropout: Dropout
    ) -> Float[Array, "*queries width"]:
        query = self.query(x).reshape(*x.shape[:-1], self.config.heads, -1)
        scores = jnp.einsum("...hd,rhd->...hr", query, memory.keys) / query.shape[-1] ** 0.5
        weights = nnx.softmax(jnp.where(memory.mask, scores, IMPOSSIBLE))
        weights = dropout(weights, self.config.attention_dropout)
        attended = jnp.einsum("...hr,rhd->...hd", weights, memory.values).reshape(x.shape)
        joined = dropout(jnp.concatenate([attended, x], axis=-1), self.config.aoa_dropout)
        return nnx.glu(self.gated(joined))


class _RefinerLayer(nnx.Module):
    def __init__(self, config: GazeConfig, rngs: nnx.Rngs) -> None:
        self.norm = nnx.LayerNorm(config.width, rngs=rngs)
        self.aoa = AoA(config, rngs)

    def __call__(self, x: Array, mask: Array, dropout: Dropout) -> Array:
        normed = self.norm(x)
        return x + self.aoa(normed, self.aoa.memory(normed, mask), dropout)


class _Refined(NamedTuple):
    mean: Vector
    memory: Memory


class _State(NamedTuple):
    lstm: Hidden
    context: Vector


class AoANet(nnx.Module):
    """The AoA language model, which refines the regions and attends to them for each word.

    The whole image counts as one more region, so that there is always something to attend to.
    """

    def __init__(self, config: GazeConfig, rngs: nnx.Rngs) -> None:
        self.layers = config.refiner_layers
        self.image = nnx.Linear(config.image_features, config.width, rngs=rngs)
        self.regions = nnx.Linear(config.region_features, config.width, rngs=rngs)
        self.refiner = stack(functools.partial(_RefinerLayer, config), self.layers, rngs)
        self.norm = nnx.LayerNorm(config.width, rngs=rngs)
        self.lstm = LSTM(2 * config.width, config.width, rngs)
        self.aoa = AoA(config, rngs)

    def encode(self, scene: Scene, dropout: Dropout) -> _Refined:
        assert scene.regions is not None
        image = self.image(standardise(scene.image))
        regions = self.regions(standardise(scene.regions.features))
        x = dropout(nnx.relu(jnp.vstack([image, regions])))
        mask, own = jnp.append(True, scene.regions.mask), dropout.fork()

        def refine(x: Array, layer: tuple[_RefinerLayer, Array]) -> tuple[Array, None]:
            return layer[0](x, mask, own.at(layer[1])), None

        x = self.norm(jax.lax.scan(refine, x, (self.refiner, jnp.arange(self.layers)))[0])
        return _Refined(x.mean(axis=0, where=mask[:, None]), self.aoa.memory(x, mask))

    def start(self, _: _Refined, gaze: Hidden) -> _State:
        return _State(gaze, jnp.zeros_like(gaze.h))

    def step(
        self, refined: _Refined, last: _State, word: Vector, dropout: Dropout
    ) -> tuple[Vector, _State]:
        state = self.lstm(last.lstm, jnp.concatenate([word, refined.mean + dropout(last.context)]))
        context = self.aoa(state.h, refined.memory, dropout)
        return context, _State(state, context)
