import shutil

import jax
import pytest

import deper_jax
from deper_jax.runs.compilations import cache_compilations
from tests.workflows.tiny_runs import save_study, small

_QUICK_COMPILATION = {
    "jax_disable_most_optimizations": True,
    "jax_persistent_cache_min_compile_time_secs": 0.1,
}


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DEPER_CACHE", str(tmp_path_factory.mktemp("cache")))
        cache_compilations()
        # Tiny models take far longer to compile than to run.
        for flag, value in _QUICK_COMPILATION.items():
            patch.setenv(flag.upper(), str(value))
            jax.config.update(flag, value)
        yield


@pytest.fixture(scope="module", autouse=True)
def few_compiled_programs():
    """Each holds memory maps, of which a process may have only so many."""
    yield
    jax.clear_caches()


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    return save_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="session")
def fields(study, tiny_qwen2vl, tiny_dinov3):
    return small(study, tiny_qwen2vl, tiny_dinov3)


@pytest.fixture(scope="session")
def run(fields, tmp_path_factory):
    """A finished DEPER run. Tests that change it take `copy`."""
    folder = tmp_path_factory.mktemp("runs") / "first"
    deper_jax.train(deper_jax.load_config("base", fields), folder)
    return folder


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


@pytest.fixture
def no_java(monkeypatch):
    """Saves the seconds that METEOR takes to start."""
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda c, *a, **k: None if c == "java" else which(c, *a, **k)
    )


@pytest.fixture
def train(fields, tmp_path, no_java):
    def train(config="base", changes=None, workdir=None):
        folder = workdir or tmp_path / "run"
        deper_jax.train(deper_jax.load_config(config, fields | (changes or {})), folder)
        return folder

    return train
