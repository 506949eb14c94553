"""SmolVLM against `transformers`: random weights for the details, and then the real ones."""

import numpy as np
import pytest
import torch
import transformers

from deper_jax.models.hub import Pretrained
from deper_jax.models.vlm.backbone import IMAGE, Backbone
from deper_jax.models.vlm.speaker import Request, Speaker
from tests.models.vlm.plain_path import plain_logits
from tests.pictures import picture
from tests.tiny_models import SMOLVLM

QUESTION = "Describe this picture in detail."


def reference(name, image, split):
    source = Pretrained.find(name)
    processor = transformers.Idefics3Processor(
        transformers.Idefics3ImageProcessorPil.from_pretrained(source.folder),
        transformers.AutoTokenizer.from_pretrained(source.folder),
        image_seq_len=source.read_json("processor_config.json")["image_seq_len"],
        chat_template=source.read_json("chat_template.json")["chat_template"],
    )
    turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]}
    text = processor.apply_chat_template([turn], add_generation_prompt=True)
    inputs = processor(text=text, images=[image], do_image_splitting=split, return_tensors="pt")
    model = transformers.Idefics3ForConditionalGeneration.from_pretrained(
        source.folder, dtype=torch.float32
    )
    return model, inputs


def assert_matches(backbone, image, model, inputs, tolerance):
    tiles, _ = backbone.vision.tiling(image)
    np.testing.assert_allclose(tiles, inputs.pixel_values[0].permute(0, 2, 3, 1), atol=1e-6)

    prompt = backbone.prompt([("user", [backbone.vision(image), QUESTION])])
    ids = np.where(prompt.ids == IMAGE, backbone.chat.image_id, prompt.ids)
    assert [*ids, *prompt.tail] == inputs.input_ids[0].tolist()

    with torch.no_grad():
        logits = model(**inputs).logits[0]
        tokens = model.generate(**inputs, max_new_tokens=32, do_sample=False)[0, len(logits) :]
    ours = plain_logits(backbone.decoder, prompt)
    np.testing.assert_allclose(ours, logits, atol=tolerance, rtol=0)

    no_soft = np.zeros((0, backbone.decoder.config.width))
    [reply] = Speaker(backbone).say([Request(prompt, no_soft)], max_tokens=32)
    assert len(tokens) == 32
    assert reply.tokens == tokens.tolist()


@pytest.mark.parametrize(
    ("size", "split"), [((90, 50), False), ((90, 50), True), ((31, 639), True), ((1, 1), True)]
)
def test_random_weights(tiny_smolvlm, size, split):
    backbone = Backbone.load(tiny_smolvlm, max_pixels=None if split else 32**2)
    image = picture(*size)
    assert_matches(backbone, image, *reference(tiny_smolvlm, image, split), tolerance=1e-4)


def test_real_weights():
    backbone = Backbone.load(SMOLVLM, dtype="float32", max_pixels=512**2)
    image = picture(640, 427)
    assert_matches(backbone, image, *reference(SMOLVLM, image, split=False), tolerance=1e-3)
