import pytest

import deper_jax
from tests.tiny_coco import save_coco, save_resnet, small_gaze


@pytest.fixture(scope="session")
def coco(tmp_path_factory):
    return save_coco(tmp_path_factory.mktemp("data") / "coco")


@pytest.fixture(scope="session")
def gaze_fields(coco, tmp_path_factory):
    return small_gaze(coco, save_resnet(tmp_path_factory.mktemp("resnet")))


@pytest.fixture
def train_gaze(gaze_fields, tmp_path, no_java):
    def train(config, changes=None, name="run"):
        config = deper_jax.load_config(config, gaze_fields | (changes or {}))
        return tmp_path / name, deper_jax.train(config, tmp_path / name)

    return train
