import pytest

from deper_jax.models.vlm.backbone import Backbone


@pytest.fixture(scope="session", params=["tiny_qwen2vl", "tiny_smolvlm"])
def backbone(request):
    return Backbone.load(request.getfixturevalue(request.param))
