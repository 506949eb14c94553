import jax
import jax.numpy as jnp
import numpy as np
import pytest

from deper_jax.models import precision
from deper_jax.models.linear import project


@pytest.mark.parametrize("rows", [1, 2, 200])
def test_bfloat16_products_and_their_gradients_are_numpys(rows):
    random = np.random.default_rng(rows)
    x, weight = (random.normal(size=s).astype(jnp.bfloat16) for s in ((rows, 24), (40, 24)))
    y, backward = jax.vjp(lambda x: project(x, jnp.asarray(weight), jnp.float32), jnp.asarray(x))
    np.testing.assert_allclose(y, x.astype(float) @ weight.astype(float).T, atol=1e-4)
    expected = np.ones((rows, 40)) @ weight.astype(float)
    np.testing.assert_allclose(backward(jnp.ones_like(y))[0].astype(float), expected, rtol=1e-2)


@pytest.mark.parametrize(("has_it", "fastest"), [(True, "bfloat16"), (False, "float32")])
def test_only_fastest_takes_a_cpus_bfloat16(monkeypatch, has_it, fastest):
    monkeypatch.setattr(precision, "_CPU", {"AVX512BF16": has_it})
    assert precision.resolve_dtype("fastest") == fastest
    assert precision.resolve_dtype("auto") == "float32"
