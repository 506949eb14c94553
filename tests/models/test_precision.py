import types

import jax
import pytest

from deper_jax.models.precision import resolve_dtype


@pytest.mark.parametrize(
    ("device", "dtype"),
    [
        ({"platform": "cpu"}, "float32"),
        ({"platform": "gpu", "compute_capability": "7.5"}, "float32"),
        ({"platform": "gpu", "compute_capability": "8.9"}, "bfloat16"),
        ({"platform": "gpu", "compute_capability": "12.0"}, "bfloat16"),
        ({"platform": "gpu", "compute_capability": "gfx942"}, "bfloat16"),
        ({"platform": "tpu"}, "bfloat16"),
    ],
)
def test_auto_takes_bfloat16_only_where_it_is_not_emulated(device, dtype, monkeypatch):
    monkeypatch.setattr(jax, "local_devices", lambda: [types.SimpleNamespace(**device)])
    assert resolve_dtype("auto") == dtype
