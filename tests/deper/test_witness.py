import numpy as np
import pytest

from deper_jax.deper.witness import Witness
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.generation import Request
from tests.models.vlm.plain_path import plain_loss
from tests.pictures import picture


@pytest.mark.parametrize("folder", ["tiny_smolvlm", "tiny_qwen2vl"])
def test_the_chance_is_that_of_a_yes_in_a_plain_pass(request, folder):
    backbone = Backbone.load(request.getfixturevalue(folder))
    image = backbone.vision(picture(90, 60))
    witness, expected = Witness(backbone, image), {}
    for article, name in [("an", "apple"), ("a", "teddy bear"), ("a", "car")]:
        prompt, soft, *_ = Request.plain(
            backbone, [image, f"Is there {article} {name} in the image?"]
        )
        *begun, yes = backbone.chat.encode_start("Yes")
        whole = plain_loss(backbone.decoder, prompt, soft, [*begun, yes])
        before = plain_loss(backbone.decoder, prompt, soft, begun) if begun else 0
        expected[name] = np.exp(before - whole)
    assert witness.chance_of(expected) == pytest.approx(min(expected.values()), rel=1e-3)
    assert {n: witness.chance_of([n]) for n in expected} == pytest.approx(expected, rel=1e-3)
    assert witness.chance_of([]) == 1
