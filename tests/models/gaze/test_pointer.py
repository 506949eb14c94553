import functools
import itertools

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from deper_jax.models.dropout import Dropout
from deper_jax.models.gaze.pointer import PointerNetwork
from deper_jax.models.gaze.regions import pool
from deper_jax.models.gaze.sinkhorn import SinkhornNetwork, sinkhorn
from tests.models.gaze.reference import Reference
from tests.models.gaze.scenes import SIZES, order, random_model, scene

BUILDERS = {
    "gp": functools.partial(PointerNetwork, SIZES, selects=True),
    "order": functools.partial(PointerNetwork, SIZES, selects=False),
    "sinkhorn": functools.partial(SinkhornNetwork, SIZES),
}
model_of = functools.cache(lambda kind: random_model(BUILDERS[kind]))
nll = jax.jit(lambda model, *arguments: model.nll(*arguments, Dropout()))
predict = jax.jit(lambda model, *arguments: model.predict(*arguments))


def test_the_loss_is_that_of_equations_5_to_7():
    model, weights = model_of("gp")
    wanted = Reference(weights).pointer_nll(scene(4, 6), [3, 0, 2], [2, 0])
    assert nll(model, scene(4, 6), order([3, 0, 2]), order([2, 0])) == pytest.approx(
        wanted.item(), 1e-4
    )


@pytest.mark.parametrize(("kind", "lengths"), [("gp", range(4)), ("order", [3])])
def test_the_chances_of_all_sequences_without_a_repeat_add_up_to_one(kind, lengths):
    every = [each for n in lengths for each in itertools.permutations(range(3), n)]
    losses = [nll(model_of(kind)[0], scene(4, 6), order([3, 0, 2]), order(each)) for each in every]
    assert np.exp(np.negative(losses)).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("kind", BUILDERS)
@given(count=st.integers(0, 4), seed=st.integers(0, 1000))
def test_only_offered_regions_are_predicted_and_none_twice(kind, count, seed):
    regions, length = predict(model_of(kind)[0], scene(count, 6, seed), order(range(count)))
    chosen = np.asarray(regions)[:length].tolist()
    assert len(set(chosen)) == len(chosen) and set(chosen) <= set(range(count))
    assert kind == "gp" or len(chosen) == count


def test_sinkhorn_balances_a_matrix_as_worked_by_hand():
    """Scaling keeps ad / bc, which is 4 here, so the diagonal is 2/3."""
    balanced = np.exp(sinkhorn(np.log(np.array([[4.0, 6], [1, 6]]))))
    np.testing.assert_allclose(balanced, [[2 / 3, 1 / 3], [1 / 3, 2 / 3]], atol=1e-5)


def test_the_sinkhorn_network_assigns_the_best_of_all_orders():
    model, inputs = model_of("sinkhorn")[0], (scene(3, 6), order([2, 0, 1]))
    chances = np.exp(jax.jit(lambda: model._log_probabilities(*inputs, Dropout()))())
    best = max(itertools.permutations(range(3)), key=lambda p: chances[p, range(3)].sum())
    assert tuple(predict(model, *inputs).regions[:3]) == best
    assert nll(model, *inputs, order(best)) == pytest.approx(
        -np.log(chances[best, range(3)]).sum(), abs=1e-4
    )


def test_pooling_weighs_cells_by_their_share_even_of_a_box_that_holds_no_centre():
    grid = np.array([[1, 2], [3, 4]], np.float16)[..., None]
    boxes = [(0, 0, 1, 1), (0.9, 0.01, 0.95, 0.02), (0.25, 0.5, 1, 1), (1, 1, 1, 1)]
    np.testing.assert_allclose(pool(grid, np.array(boxes))[:, 0], [2.5, 2, 11 / 3, 4], rtol=1e-5)
