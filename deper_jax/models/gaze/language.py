"""The language LSTMs of NIC, NIC+Att and Ada-att.

Each has `encode`, which turns a scene into what every step reads; `start`, which takes the state
that the VisualLSTM hands over; and `step`, from a word's embedding to the next word's features.
"""

from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

from deper_jax.models.dropout import Dropout
from deper_jax.models.gaze.config import GazeConfig
from deper_jax.models.gaze.layers import LSTM, AdditiveAttention, Hidden, standardise
from deper_jax.models.gaze.regions import Scene

Vector = Float[Array, " width"]


class Grid(NamedTuple):
    """The image's vector and its grid's cells, with the cells' attention keys."""

    image: Vector
    cells: Float[Array, "cells width"]
    keys: Float[Array, "cells width"]


class NIC(nnx.Module):
    """The Neural Image Caption model (Vinyals et al., 2015), whose first input is the image."""

    def __init__(self, config: GazeConfig, rngs: nnx.Rngs) -> None:
        self.image = nnx.Linear(config.image_features, config.width, rngs=rngs)
        self.lstm = LSTM(config.width, config.width, rngs)

    def encode(self, scene: Scene, dropout: Dropout) -> Vector:
        return standardise(self.image(dropout(standardise(scene.image))))

    def start(self, image: Vector, gaze: Hidden) -> Hidden:
        return self.lstm(gaze, image)

    def step(self, _: Vector, state: Hidden, word: Vector, __: Dropout) -> tuple[Vector, Hidden]:
        state = self.lstm(state, word)
        return state.h, state


class _GridReader(nnx.Module):
    def __init__(self, config: GazeConfig, rngs: nnx.Rngs) -> None:
        self.image = nnx.Linear(config.image_features, config.width, rngs=rngs)
        self.cells = nnx.Linear(config.image_features, config.width, rngs=rngs)
        self.attention = AdditiveAttention(config.width, config.width, rngs)
        self.lstm = LSTM(2 * config.width, config.width, rngs)

    def encode(self, scene: Scene, dropout: Dropout) -> Grid:
        assert scene.grid is not None
        cells = nnx.relu(self.cells(standardise(scene.grid.reshape(-1, scene.grid.shape[-1]))))
        image = nnx.relu(self.image(dropout(standardise(scene.image))))
        return Grid(dropout(image), dropout(cells), self.attention.key(cells))


class NICWithAttention(_GridReader):
    """NIC with attention over the image's grid (Xu et al., 2015).

    Each input also holds the cells that the last state attends to.
    """

    def start(self, grid: Grid, gaze: Hidden) -> Hidden:
        return self._read(grid, gaze, grid.image)

    def step(self, grid: Grid, state: Hidden, word: Vector, _: Dropout) -> tuple[Vector, Hidden]:
        state = self._read(grid, state, word)
        return state.h, state

    def _read(self, grid: Grid, state: Hidden, x: Vector) -> Hidden:
        context = nnx.softmax(self.attention.scores(grid.keys, state.h)) @ grid.cells
        return self.lstm(state, jnp.concatenate([x, context]))


class AdaptiveAttention(_GridReader):
    """The language model with adaptive attention (Lu et al., 2017).

    A sentinel competes with the cells, so that a word may ignore the image.
    """

    def __init__(self, config: GazeConfig, rngs: nnx.Rngs) -> None:
        super().__init__(config, rngs)
        self.sentinel_gate = nnx.Linear(3 * config.width, config.width, rngs=rngs)
        self.sentinel_key = nnx.Linear(config.width, config.width, rngs=rngs)
        self.output = nnx.Linear(config.width, config.width, rngs=rngs)

    def start(self, _: Grid, gaze: Hidden) -> Hidden:
        return gaze

    def step(self, grid: Grid, last: Hidden, word: Vector, _: Dropout) -> tuple[Vector, Hidden]:
        x = jnp.concatenate([word, grid.image])
        state = self.lstm(last, x)
        sentinel = nnx.sigmoid(self.sentinel_gate(jnp.concatenate([x, last.h]))) * jnp.tanh(state.c)
        keys = grid.keys, self.sentinel_key(sentinel)[None]
        weights = nnx.softmax(jnp.concatenate([self.attention.scores(k, state.h) for k in keys]))
        context = weights[:-1] @ grid.cells + weights[-1] * sentinel
        return jnp.tanh(self.output(context + state.h)), state
