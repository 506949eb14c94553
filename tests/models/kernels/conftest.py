import jax
import pytest

from deper_jax.models.kernels import calls


@pytest.fixture(autouse=True)
def on_a_suitable_cpu():
    if not calls.available():
        pytest.skip("the kernels are for Linux on x86-64")


@pytest.fixture(params=[8, 16], ids=["avx2", "avx512"])
def lanes(request, monkeypatch):
    """LLVM splits a vector that is too wide for this processor, so both forms run on any."""
    if request.param != calls._LANES:
        names = tuple(f"{name}_{request.param}" for name in calls.TARGETS)
        monkeypatch.setattr(calls, "_LANES", request.param)
        monkeypatch.setattr(calls, "TARGETS", names)
        for constant, name in zip(_CONSTANTS, names, strict=True):
            monkeypatch.setattr(calls, constant, name)
    jax.clear_caches()


_CONSTANTS = "_PRODUCT", "_TRANSPOSED", "_ATTENTION", "_GRADIENTS"
