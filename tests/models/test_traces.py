import jax.numpy as jnp
import numpy as np
import pytest

from deper_jax.data.files import cache_dir
from deper_jax.models import traces
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.generation import Request, TextGenerator
from tests.models.vlm.prompts import personas, soft_prompt


@pytest.fixture
def keep(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPER_CACHE", str(tmp_path))
    return lambda: monkeypatch.setattr(traces, "_keeps_traces", lambda: True)


def test_a_call_is_traced_once_for_its_shapes_its_static_arguments_and_the_code(keep, monkeypatch):
    keep()
    traced = []

    def call(x, power):
        def raised(x, *, power):
            traced.append((len(x), power))
            return jnp.asarray(x) ** power

        return traces.Traced(raised, ["power"])(np.array(x), power=power).tolist()

    assert [call([2], 2), call([3], 2), call([3], 3), call([1, 2], 3)] == [[4], [9], [27], [1, 8]]
    assert traced == [(1, 2), (1, 3), (2, 3)]
    for path in cache_dir("traces").iterdir():
        path.write_bytes(path.read_bytes()[:-40])
    assert call([5], 2) == [25] and len(traced) == 4
    monkeypatch.setattr(traces, "_code", lambda: "the next release")
    assert call([5], 2) == [25] and len(traced) == 5


def test_kept_programs_describe_as_jitted_ones_do(tiny_smolvlm, keep):
    def replies():
        backbone = Backbone.load(tiny_smolvlm)
        request = Request(soft_prompt(backbone), personas(backbone, 1, 1, 1)[0, 0])
        generator = TextGenerator(backbone)
        return [
            generator.generate([request._replace(variant=1)], 8)[0].tokens,
            generator.generate([request], 8, temperature=1.0)[0].tokens,
        ]

    expected = replies()
    keep()
    assert replies() == expected and len(list(cache_dir("traces").iterdir())) == 4
