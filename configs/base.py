"""Every field, at the DEPER paper's value. docs/reference/configs.md says what each does."""

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

SHORT_PROMPTS = {
    "user": "Caption this image in the style of {subject}.",
    "zero_shot": "Caption this image.",
}


def get_config() -> ConfigDict:
    system = "You are a personalized vision-language model."
    fields = {
        "name": "base",
        "experiment": "deper",
        "seed": 0,
        "method": "deper",
        "start_from": "",
        "stop_after": "",
        "data": {
            "path": "",
            "unseen": placeholder(tuple),
            "k_seen": 100,
            "k_support": 5,
            "max_tokens": 256,
            "window": 0.15,
            "drop": 0.0,
            "offset": 0.0,
            "manner_only": False,
        },
        "backbone": {"name": "Qwen/Qwen2-VL-2B-Instruct", "dtype": "auto", "max_pixels": 448**2},
        "encoder": {"name": "facebook/dinov3-convnext-tiny-pretrain-lvd1689m", "size": 448},
        "prompt": {
            "system": system,
            "user": "Write a detailed description for this photo in the style of {subject}.",
            "word": "someone",
            "zero_shot": "Write a detailed description for this photo.",
            "few_shot_system": f"{system} You are given several support examples that demonstrate "
            "how this subject describes images. Infer this subject's style and use it to caption "
            "the test image.",
            "few_shot": "Describe this image in the same style as the support examples.",
            "few_shot_turns": False,
        },
        "model": {
            "width": 384,
            "heads": 4,
            "ffn_width": 384,
            "encoder_layers": 2,
            "decoder_layers": 4,
            "dropout": 0.1,
            "max_words": 256,
            "max_boxes": 30,
            "subject_tokens": 1,
            "attention": True,
            "duration_and_order": True,
            "dual_context": True,
            "reconstruction": True,
            "z_traj": True,
            "film": True,
        },
        "loss": {"contrastive": 0.1, "temperature": 0.07, "bank": 4096},
        "lora": {"rank": 8, "alpha": 16.0, "dropout": 0.05, "rate": 5e-4},
        "habits": {"enabled": False},
        "steering": {"enabled": False, "dropout": 0.3, "rate": 5e-5, "shared_rate": 2e-4},
        "stages": {
            "encoder": stage(rate=5e-4),
            "adapter": stage(rate=5e-4) | {"extractor_rate": 5e-4, "encoder_trials": 1},
            "tokens": stage(rate=5e-4),
        },
        "refine": {"steps": 30, "patience": 5, "batch": 4, "rate": 0.03},
        "describing": {"wording": False, "candidates": 1, "graphics": False},
        "evaluation": {
            "max_tokens": 256,
            "end_loops": False,
            "max_trials": placeholder(int),
            "batch": 16,
            "language": "en_core_web_sm",
        },
        "cache": {"disk_gb": 10.0, "prefix_gb": 2.0},
        "logging": {"every": 10, "wandb": ""},
        "mesh": {"data": -1, "fsdp": 1, "tensor": 1, "remat": "auto"},
    }
    return ConfigDict(fields).lock()


def stage(rate: float) -> dict[str, object]:
    return {
        "epochs": 20.0,
        "steps": placeholder(int),
        "min_steps": 0,
        "batch": 16,
        "per_image": 1,
        "accumulate": 1,
        "rate": rate,
        "warmup": 0,
        "final_rate": 1.0,
        "weight_decay": 0.01,
        "clip": 1.0,
        "validate_every": 500,
        "validation_batches": 64,
    }
