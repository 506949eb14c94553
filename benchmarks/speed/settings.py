"""The config fields that the steps read, as plain objects, since ml-collections may be absent.

They are those of `token_cpu` for SmolVLM, of `coco_ln` for Qwen2-VL, and of `gaze_table1`.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks.speed.cases import Setup

_DEPER = {
    "seed": 0,
    "method": "deper",
    "data": {"max_tokens": 256, "window": 0.15, "drop": 0.0, "offset": 0.0, "manner_only": False},
    "backbone": {"name": "Qwen/Qwen2-VL-2B-Instruct", "max_pixels": 448**2},
    "encoder": {"name": "facebook/dinov3-convnext-tiny-pretrain-lvd1689m", "size": 448},
    "prompt": {
        "system": "You are a personalized vision-language model.",
        "user": "Write a detailed description for this photo in the style of {subject}.",
        "word": "someone",
    },
    "model": {"width": 384, "ffn_width": 384, "decoder_layers": 4, "max_words": 256},
    "loss": {"contrastive": 0.1, "temperature": 0.07, "bank": 4096},
    "lora": {"rate": 5e-4},
    "habits": {"enabled": False},
    "steering": {"enabled": False},
}
_LAPTOP = {
    "backbone": {"name": "HuggingFaceTB/SmolVLM-256M-Instruct", "max_pixels": 512**2},
    "encoder": {"name": "facebook/dinov2-small", "size": 224},
    "prompt": {"system": "", "user": "Caption this image in the style of {subject}."},
    "model": {"width": 128, "ffn_width": 128, "decoder_layers": 2, "max_words": 64},
    "loss": {"bank": 512},
}
_TINY = {
    "backbone": {"max_pixels": 56**2},
    "encoder": {"size": 32},
    "model": {"width": 16, "ffn_width": 16, "encoder_layers": 1, "max_words": 16},
}
RATE, WEIGHT_DECAY, CLIP = 5e-4, 0.01, 1.0


class Fields(SimpleNamespace):
    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


def fields(**sections: Any) -> Any:
    return Fields(**{n: fields(**v) if isinstance(v, dict) else v for n, v in sections.items()})


def deper(model: str) -> dict[str, Any]:
    changes = {"smolvlm": _LAPTOP, "tiny": _TINY}.get(model, {})
    return {n: v | changes[n] if n in changes else v for n, v in _DEPER.items()}


def source(setup: Setup, part: str) -> str:
    """Where the `backbone` or the `encoder` is."""
    real = setup.model == "smolvlm"
    return deper(setup.model)[part]["name"] if real else str(Path(setup.folder, part))


def captioner(model: str) -> dict[str, Any]:
    """`sizes` are those of all of COCO, with 36 regions to a photo and the ResNet left frozen."""
    sizes = {"words": 10_000, "labels": 1600, "image_features": 2048, "region_features": 2048}
    sizes |= {"width": 512, "visual_width": 512, "region_width": 128}
    stage = {"batch": 10, "per_image": 5, "rate": 5e-4, "encoder_rate": 1e-4}
    return {
        "seed": 0,
        "gaze": "gp",
        "data": {"max_words": 16},
        "model": {"dropout": 0.5, "max_sequence": 10},
        "loss": {"smoothing": 0.0, "sampling": 0.0},
        "stages": {"captioner": stage | {"momentum": 0.8, "clip_value": 0.1}},
        "sizes": dict.fromkeys(sizes, 16) if model == "tiny" else sizes,
    }
