"""A model's weights as one flat dictionary, the form in which they are trained and stored."""

import hashlib
from typing import Any, TypeVar

import numpy as np
from flax import nnx

Weights = dict[str, Any]
Model = TypeVar("Model", bound=nnx.Module)


def weights_of(model: nnx.Module) -> Weights:
    """Each weight by its dotted name, such as `deper.adapter.word`."""
    return {_name(path): value.get_value() for path, value in nnx.to_flat_state(nnx.state(model))}


def with_weights(model: Model, weights: Weights) -> Model:
    """A copy of `model`, which may be abstract, that holds `weights`."""
    graph, state = nnx.split(model)
    filled = [(path, old.replace(weights[_name(path)])) for path, old in nnx.to_flat_state(state)]
    return nnx.merge(graph, nnx.from_flat_state(filled))


def weights_digest(weights: Weights) -> str:
    sha = hashlib.sha256()
    for name in sorted(weights):
        sha.update(name.encode() + np.asarray(weights[name]).tobytes())
    return sha.hexdigest()[:16]


def _name(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))
