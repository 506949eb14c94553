"""The product kernel against NumPy in float64."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from deper_jax.models.kernels.calls import InStack, available, product
from deper_jax.training.speed import count_flops


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    rows=st.integers(0, 40) | st.integers(380, 800),
    outputs=st.sampled_from([64, 192]),
    inputs=st.sampled_from([64, 768, 832]),
    dtype=st.sampled_from(["bfloat16", "float32"]),
    zeros=st.sampled_from([0, 0.5, 0.99]),
)
@example(rows=385, outputs=832, inputs=832, dtype="bfloat16", zeros=0)
def test_a_product_and_its_gradient_are_numpys(lanes, rows, outputs, inputs, dtype, zeros):
    random = np.random.default_rng(rows)
    stack = jnp.asarray(random.standard_normal((3, outputs, inputs)), dtype)
    x, of_y = (random.standard_normal((rows, n), np.float32) for n in (inputs, outputs))
    x[random.random(rows) < zeros] = of_y[random.random(rows) < zeros] = 0
    x[::7, :-1] = 0  # Such a row only looks empty.
    y, backward = jax.vjp(lambda x: product(x, InStack(stack, jnp.int32(2)), True), x)
    weight = np.asarray(stack[2], np.float64)
    np.testing.assert_allclose(y, x @ weight.T, atol=3e-4)
    np.testing.assert_allclose(backward(of_y)[0], of_y @ weight, atol=3e-4)


@pytest.mark.parametrize("rows", [2, 30])
def test_nan_spreads_to_its_own_row_or_column(rows):
    x, weight = np.ones((rows, 64), np.float32), np.ones((64, 64), np.float32)
    x[1], x[1, 5], weight[9, 0] = 0, np.nan, np.nan
    expected = (np.arange(rows) == 1)[:, None] | (np.arange(64) == 9)
    np.testing.assert_array_equal(np.isnan(product(x, weight, True)), expected)


def test_a_batch_of_weights_and_the_count_of_operations():
    x, weights = np.ones((2, 3, 64), np.float32), np.arange(2.0)[:, None, None] * np.ones((64, 128))
    y = jax.vmap(lambda x, weight: product(x, weight, False))(x, weights)
    np.testing.assert_array_equal(y, x @ weights)
    assert count_flops(jax.make_jaxpr(lambda: product(x[0], weights[0], False))()) == 6 * 64 * 128


def many_at_once():
    """Whole numbers are summed exactly, so a task that was lost or done twice would show."""
    weight = jnp.asarray(np.roll(np.eye(256), 1, axis=1), jnp.bfloat16)
    turn = jax.jit(lambda x: jax.lax.fori_loop(0, 2049, lambda _, x: product(x, weight, False), x))
    batches = [np.arange(rows * 256.0, dtype="f").reshape(rows, 256) for rows in [1, 20] * 4]
    with ThreadPoolExecutor(4) as callers:
        for x, y in zip(batches, callers.map(turn, batches), strict=True):
            np.testing.assert_array_equal(y, np.roll(x, 1, axis=1))


def test_several_callers_share_a_pool_of_more_threads_than_cores():
    program = "from tests.models.kernels.test_product import many_at_once; many_at_once()"
    environment = os.environ | {"PJRT_NPROC": "7", "NPROC": "7"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True, timeout=300)


@pytest.mark.parametrize(("x", "weight"), [((2, 64), (128, 64)), ((2, 64), (64, 70))])
def test_shapes_that_do_not_fit_are_refused(x, weight):
    with pytest.raises(ValueError, match="cannot take"):
        product(jnp.ones(x), jnp.ones(weight), False)


def test_the_kernels_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("DEPER_KERNELS", "0")
    assert not available.__wrapped__()
