import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["NO_GCE_CHECK"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real studies and samples, which is no part of the repository."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DEPER_TEST_DATA", default))
    if not folder.is_dir():
        pytest.skip("no real data: set DEPER_TEST_DATA to its folder")
    return folder


@pytest.fixture(scope="session")
def tiny_smolvlm(tmp_path_factory):
    from tests.tiny_models import save_smolvlm

    return save_smolvlm(tmp_path_factory.mktemp("smolvlm"))


@pytest.fixture(scope="session")
def tiny_dinov2(tmp_path_factory):
    from tests.tiny_models import save_dinov2

    return save_dinov2(tmp_path_factory.mktemp("dinov2"))


@pytest.fixture(scope="session")
def tiny_qwen2vl(tmp_path_factory):
    from tests.tiny_models import save_qwen2vl

    return save_qwen2vl(tmp_path_factory.mktemp("qwen2vl"))


@pytest.fixture(scope="session")
def tiny_dinov3(tmp_path_factory):
    from tests.tiny_models import save_dinov3

    return save_dinov3(tmp_path_factory.mktemp("dinov3"))
