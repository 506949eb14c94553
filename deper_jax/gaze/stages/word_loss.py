"""Computes a captioner's cross-entropy, while skipping the logits of most of the padding."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from deper_jax.models.sharding import mesh_of

_SHARES = (0.75, 1.0)  # Of the places in a batch. COCO's captions fill two thirds of 17 each.


def word_loss(
    output: nnx.Linear,
    features: Float[Array, "*places width"],
    words: Int[Array, "*places"],
    real: Bool[Array, "*places"],
    smoothing: float,
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """Returns the cross-entropy summed over the `real` words, with `smoothing` and without.

    The second is not to be differentiated.
    """
    if mesh_of(features):  # Words would have to cross devices.
        return _summed(smoothing, (output, features), words, real)
    flat = features.reshape(real.size, -1)
    return _of_real_words(smoothing, (output, flat), words.ravel(), real.ravel())


def _summed(smoothing: float, inputs: Any, words: Array, real: Array) -> tuple[Array, Array]:
    output, features = inputs
    kernel, bias = output.kernel[...], output.bias[...]
    total = jax.nn.logsumexp(output(features), axis=-1)
    nll = (total - (features * kernel.T[words]).sum(-1) - bias[words]).sum(where=real)
    if not smoothing:
        return nll, nll
    uniform = (total - features @ kernel.mean(-1) - bias.mean()).sum(where=real)
    return (1 - smoothing) * nll + smoothing * uniform, nll


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _of_real_words(smoothing: float, inputs: Any, words: Array, real: Array) -> tuple[Array, Array]:
    return _summed(smoothing, inputs, words, real)


def _with_gradient(smoothing: float, inputs: Any, words: Array, real: Array) -> tuple[Any, Any]:
    """Computes the loss and its gradient on the smallest share of places that has all real words.

    Each branch takes its own gradient, or memory would be set aside for the logits of all.
    """
    sizes, order = [math.ceil(share * len(real)) for share in _SHARES], jnp.argsort(~real)

    def of_first(size: int, inputs: Any) -> tuple[Array, Array]:
        (output, features), some = inputs, order[:size]
        return _summed(smoothing, (output, features[some]), words[some], real[some])

    branches = [jax.value_and_grad(functools.partial(of_first, n), has_aux=True) for n in sizes]
    return jax.lax.switch((real.sum() > jnp.array(sizes)).sum(), branches, inputs)


def _backward(_: float, gradient: Any, weights: tuple[Array, Array]) -> tuple[Any, None, None]:
    return jax.tree.map(lambda x: weights[0] * x, gradient), None, None


_of_real_words.defvjp(_with_gradient, _backward)
