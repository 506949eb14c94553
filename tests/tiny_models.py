"""Small random models in the hub's layout, made by `transformers` itself."""

import json
import shutil

import torch
import transformers
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel

from deper_jax.models.hub import Pretrained

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
DINOV2 = "facebook/dinov2-small"

_WORDS = """a the of in is and with on to this there I see you style picture image describe left
right top bottom small large red green blue yellow circle square triangle system user assistant"""
_CONTROL = ("endoftext", "im_start", "im_end", "vision_start", "vision_end", "image_pad")
_CHATML = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{% for part in turn.content %}"
    "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}"
    "{% endfor %}<|im_end|>\n{% endfor %}"
    "{{ '<|im_start|>assistant\n' if add_generation_prompt else '' }}"
)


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


def save_qwen2vl(folder, metadata=None, tied=True):
    """With the real tokenizer, template and preprocessing from `metadata`, or with small ones."""
    if metadata:
        for path in metadata.iterdir():
            if not path.name.startswith("model."):
                shutil.copyfile(path, folder / path.name)
        config = json.loads((metadata / "config.json").read_text())
    else:
        config = _save_qwen2vl_metadata(folder)
    config |= {
        "hidden_size": 48,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        # At the real 1e6, so few frequencies would leave rows and columns nearly unturned.
        "rope_theta": 100.0,
        "rope_scaling": {"type": "mrope", "mrope_section": [1, 2, 3]},
        "tie_word_embeddings": tied,
        "vision_config": {"depth": 2, "embed_dim": 32, "num_heads": 2, "hidden_size": 48},
    }
    (folder / "config.json").write_text(json.dumps(config))
    model = transformers.Qwen2VLForConditionalGeneration(
        transformers.AutoConfig.from_pretrained(folder)
    )
    tensors = {hub_name(name): value.data for name, value in randomise(model).named_parameters()}
    save_file(tensors, folder / "model.safetensors")
    return folder


def save_qwen3vl(folder, wide=False):
    """Its heads are wider than the model's width gives, as in Qwen3-VL-4B.

    A `wide` one has sizes that the CPU kernels take, and is stored in bfloat16.
    """
    ids = _save_qwen2vl_metadata(folder)
    text = {name: ids[name] for name in ("vocab_size", "bos_token_id", "eos_token_id")}
    text |= {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 3, "head_dim": 16}
    text |= {"num_attention_heads": 4, "num_key_value_heads": 2, "rope_theta": 100.0}
    text["rope_scaling"] = {"rope_type": "default", "mrope_section": [4, 2, 2]}
    vision = {"depth": 4, "hidden_size": 32, "intermediate_size": 40, "num_heads": 2}
    vision |= {"out_hidden_size": 48, "num_position_embeddings": 7**2}
    if wide:
        text |= {"hidden_size": 128, "intermediate_size": 192, "head_dim": 64, "vocab_size": 448}
        text["rope_scaling"]["mrope_section"] = [16, 8, 8]
        vision |= {"hidden_size": 128, "intermediate_size": 64, "out_hidden_size": 128}
    config = transformers.Qwen3VLConfig(
        text_config=text,
        vision_config=vision | {"deepstack_visual_indexes": [0, 2]},
        tie_word_embeddings=True,
        **{name: ids[name] for name in ids if name.startswith(("image", "vision"))},
    )
    model = randomise(transformers.Qwen3VLForConditionalGeneration(config))
    config.save_pretrained(folder)
    stored = torch.bfloat16 if wide else torch.float32
    tensors = {name: value.data.to(stored) for name, value in model.named_parameters()}
    save_file(tensors, folder / "model.safetensors")
    sizes = {"shortest_edge": 4 * 32**2, "longest_edge": 16384 * 32**2}
    settings = {"size": sizes, "patch_size": 16, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


def hub_name(name):
    """What the hub's Qwen2-VL checkpoints call a tensor of `transformers` 5."""
    return name.replace("model.visual.", "visual.").replace("model.language_model.", "model.")


def _save_qwen2vl_metadata(folder):
    """A byte-level BPE with a token for each of a few words, and images of up to 64 tokens."""
    words = [f"Ġ{word}" for word in _WORDS.split()]
    merges = {word[: i + 1]: (word[:i], word[i]) for word in words for i in range(1, len(word))}
    tokenizer = transformers.Qwen2Tokenizer(
        vocab={token: i for i, token in enumerate([*sorted(ByteLevel.alphabet()), *merges])},
        merges=list(merges.values()),
    )
    tokenizer.add_tokens([f"<|{name}|>" for name in _CONTROL], special_tokens=True)
    tokenizer.save_pretrained(folder)
    ids = {name: tokenizer.convert_tokens_to_ids(f"<|{name}|>") for name in _CONTROL}
    for name, content in {
        "chat_template": {"chat_template": _CHATML},
        "generation_config": {"eos_token_id": [ids["im_end"], ids["endoftext"]]},
        "preprocessor_config": {"min_pixels": 4 * 28**2, "max_pixels": 64 * 28**2},
    }.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return {
        "model_type": "qwen2_vl",
        "vocab_size": len(tokenizer),
        "bos_token_id": ids["endoftext"],
        "eos_token_id": ids["im_end"],
        "image_token_id": ids["image_pad"],
        "vision_start_token_id": ids["vision_start"],
        "vision_end_token_id": ids["vision_end"],
    }


def save_dinov3(folder, widths=(4, 8, 12, 16), depths=(1, 1, 2, 1)):
    config = transformers.DINOv3ConvNextConfig(hidden_sizes=list(widths), depths=list(depths))
    randomise(transformers.DINOv3ConvNextModel(config)).save_pretrained(folder)
    return folder


def save_dinov2(folder):
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=70, patch_size=14
    )
    randomise(transformers.Dinov2Model(config)).save_pretrained(folder)
    return folder
