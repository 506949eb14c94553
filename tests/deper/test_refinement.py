import numpy as np

from deper_jax.deper.refinement import _loss
from deper_jax.deper.stages.targets import Targets
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.packing import pack_suffixes, pack_tightly, pad_prefixes
from tests.models.vlm.prompts import personas, soft_prompt


def test_every_example_counts_however_the_batch_is_packed(tiny_smolvlm):
    backbone = Backbone.load(tiny_smolvlm)
    prompts = [soft_prompt(backbone, size) for size in [(140, 84), (30, 170)]]
    replies = [[backbone.chat.encode_reply(text)] for text in ("a red circle", "the top")]
    z, prefix = personas(backbone, 1), pad_prefixes(prompts)
    tight, by_rows = (
        _loss(z, None, backbone.decoder, Targets(prefix, pack(prompts[0].tail, replies, 1)))
        for pack in (pack_tightly, pack_suffixes)
    )
    np.testing.assert_allclose(tight, by_rows, rtol=1e-5)
