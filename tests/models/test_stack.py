import functools

import jax
import numpy as np
from flax import nnx

from deper_jax.models.linear import Linear
from deper_jax.models.stack import scan, stack, views


def test_views_share_the_stacks_memory_and_give_its_results():
    layers = stack(lambda _: Linear(16, 16), 3, nnx.Rngs(0))
    layers.weight[...] = jax.random.normal(jax.random.key(0), (3, 16, 16)) / 4
    apart, weights = views(layers), np.asarray(layers.weight[...])
    for layer, weight in zip(apart, weights, strict=True):
        assert np.shares_memory(np.asarray(layer.weight.get_value()), weight)

    x, added = np.random.default_rng(0).standard_normal((2, 3, 16), np.float32)
    expected = [x]
    for weight, each in zip(weights, added, strict=True):
        expected.append(expected[-1] @ weight.T + each)
    run = jax.jit(functools.partial(scan, lambda x, layer, each: (layer(x) + each, x)))
    for given in (None, apart):
        last, earlier = run(x, layers, added, given)
        np.testing.assert_allclose([*earlier, last], expected, atol=1e-5)


def test_an_abstract_stack_has_no_views():
    assert views(nnx.eval_shape(lambda: Linear(4, 4))) is None
