"""Small random models in the hub's layout, made by `transformers` itself."""

import json
import shutil

import torch
import transformers

from deper_jax.models.hub import Pretrained

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
DINOV2 = "facebook/dinov2-small"


def randomise(model, seed=0):
    """The default start has zero biases, unit norms and flat attention, which hide mistakes."""
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            noise = torch.randn(parameter.shape, generator=generator)
            if parameter.ndim > 1:
                parameter.copy_(noise * 1.5 / parameter[0].numel() ** 0.5)
            else:
                parameter.copy_(0.2 * noise + (0 if name.endswith("bias") else 1))
    return model.eval()


def save_smolvlm(folder):
    """With the real tokenizer and chat template, and tiles of 32 pixels and 4 tokens."""
    real = Pretrained.find(SMOLVLM)
    config = transformers.Idefics3Config(
        text_config={
            "model_type": "llama",
            "vocab_size": real.config.text_config.vocab_size,
            "hidden_size": 32,
            "intermediate_size": 48,
            "num_hidden_layers": 2,
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "pad_token_id": 2,
        },
        vision_config={
            "hidden_size": 16,
            "intermediate_size": 24,
            "num_hidden_layers": 2,
            "num_attention_heads": 2,
            "image_size": 32,
            "patch_size": 8,
        },
        scale_factor=2,
        image_token_id=real.config.image_token_id,
        pad_token_id=2,
    )
    randomise(transformers.Idefics3ForConditionalGeneration(config)).save_pretrained(folder)
    for name in ("tokenizer", "tokenizer_config", "chat_template", "generation_config"):
        shutil.copyfile(real.folder / f"{name}.json", folder / f"{name}.json")
    sizes = {"size": {"longest_edge": 96}, "max_image_size": {"longest_edge": 32}}
    (folder / "preprocessor_config.json").write_text(json.dumps(real.preprocessing | sizes))
    (folder / "processor_config.json").write_text(json.dumps({"image_seq_len": 4}))
    return folder


def save_dinov2(folder):
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=70, patch_size=14
    )
    randomise(transformers.Dinov2Model(config)).save_pretrained(folder)
    return folder
