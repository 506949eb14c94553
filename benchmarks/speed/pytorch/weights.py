"""Random checkpoints of Qwen2-VL-2B and DINOv3, or of small models of their kind."""

import torch
import transformers

from benchmarks.speed import settings
from benchmarks.speed.cases import Setup
from benchmarks.speed.pytorch.device import DEVICE
from deper_jax.models.outlines import outline

_TINY_BACKBONE = {
    "vocab_size": 256,
    "hidden_size": 48,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rope_scaling": {"type": "mrope", "mrope_section": [1, 2, 3]},
    "vision_config": {"depth": 1, "embed_dim": 32, "num_heads": 2, "hidden_size": 48},
    "image_token_id": 255,
    "bos_token_id": 0,
    "eos_token_id": 1,
}


def write_random(setup: Setup) -> None:
    named = settings.deper(setup.model)
    backbone, encoder = (outline(named[part]["name"]).config for part in ("backbone", "encoder"))
    if setup.model == "tiny":
        backbone = type(backbone)(**_TINY_BACKBONE)
        encoder = type(encoder)(hidden_sizes=[4, 4, 4, 8], depths=[1] * 4)
    torch.manual_seed(0)
    with torch.device(DEVICE):
        models = {
            "backbone": transformers.AutoModelForImageTextToText.from_config(
                backbone, dtype=torch.bfloat16
            ),
            "encoder": transformers.AutoModel.from_config(encoder),
        }
    for part, model in models.items():
        for weight in model.parameters():
            if weight.ndim > 1:  # At the default scale, a small model would ignore its input.
                weight.data.normal_(std=weight[0].numel() ** -0.5)
        model.save_pretrained(settings.source(setup, part))
