import jax
import numpy as np
import pytest
import torch
from flax import nnx

from deper_jax.gaze.stages.word_loss import word_loss


@pytest.mark.parametrize("smoothing", [0.0, 0.2])
@pytest.mark.parametrize("count", [1, 9, 10, 12], ids=lambda count: f"{count} of 12 words")
def test_the_loss_and_its_gradient_are_pytorchs(smoothing, count):
    random = np.random.default_rng(count)
    features, words = random.standard_normal((3, 4, 5), np.float32), random.integers(7, size=(3, 4))
    real = random.permutation(12).reshape(3, 4) < count
    output = nnx.Linear(5, 7, bias_init=nnx.initializers.normal(1.0), rngs=nnx.Rngs(0))

    def halved(output, features):
        loss, plain = word_loss(output, features, *jax.device_put((words, real)), smoothing)
        return loss / 2, plain

    differentiate = jax.jit(jax.value_and_grad(halved, (0, 1), has_aux=True))
    (loss, plain), (of_output, of_features) = differentiate(output, features)

    x, kernel, bias = given = [
        torch.tensor(np.asarray(each), requires_grad=True)
        for each in (features, output.kernel[...], output.bias[...])
    ]
    pairs = (x @ kernel + bias)[torch.tensor(real)], torch.tensor(words[real])
    expected, unsmoothed = (
        torch.nn.functional.cross_entropy(*pairs, reduction="sum", label_smoothing=each)
        for each in (smoothing, 0.0)
    )
    (expected / 2).backward()
    assert (2 * loss, plain) == pytest.approx((expected.item(), unsmoothed.item()), rel=1e-5)
    found = of_features, of_output.kernel[...], of_output.bias[...]
    for ours, theirs in zip(found, given, strict=True):
        np.testing.assert_allclose(ours, theirs.grad, atol=1e-5)
