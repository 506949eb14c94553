import shutil

import pytest

import deper_jax
from tests.tiny_runs import save_study, small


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
def train(fields, tmp_path, no_java):
    def train(config="base", changes=None, workdir=None):
        folder = workdir or tmp_path / "run"
        deper_jax.train(deper_jax.load_config(config, fields | (changes or {})), folder)
        return folder

    return train
