"""Describes pictures with SmolVLM on OpenVINO's bare runtime, and prints a JSON line for each.

    python describe.py EXPORT SETTING PROMPT MAX_TOKENS PICTURE ...

It is as quick as we could make it. It imports neither PyTorch nor `transformers`, caches its
compiled models, reads two pictures at a time, and decodes 16 together.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openvino
from PIL import Image
from tokenizers import Tokenizer

_EXACT = {
    "INFERENCE_PRECISION_HINT": "f32",
    "KV_CACHE_PRECISION": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
}
# The folders of the tower's and the language model's weights, and the runtime's options. Left to
# itself, it computes in bfloat16 where a processor can.
SETTINGS = {
    "float32": ("float32", "float32", _EXACT),
    "default": ("float32", "float32", {}),
    "int8_text": ("float32", "int8", {}),
    "int8": ("int8", "int8", {}),
}
_TILE, _LONGEST, _PATCHES, _TOGETHER = 512, 2048, 32, 16


def main(export: str, setting: str, prompt: str, max_tokens: str, *pictures: str) -> None:
    tower_folder, text_folder, options = SETTINGS[setting]
    core, root = openvino.Core(), Path(export)
    core.set_property({"CACHE_DIR": str(root / "compiled")})
    mode = {"PERFORMANCE_HINT": "THROUGHPUT"} if len(pictures) > 1 else {}
    tower, embed, decoder = (
        core.compile_model(root / folder / f"openvino_{name}_model.xml", "CPU", options | own)
        for folder, name, own in [
            (tower_folder, "vision_embeddings", mode),
            (text_folder, "text_embeddings", {}),
            (text_folder, "language", {}),
        ]
    )
    tokenizer = Tokenizer.from_file(str(root / "float32/tokenizer.json"))
    image = f"<fake_token_around_image><global-img>{'<image>' * 64}<fake_token_around_image>"
    text = f"<|im_start|>User:{image}{prompt}<end_of_utterance>\nAssistant:"
    ids = np.array(tokenizer.encode(text, add_special_tokens=False).ids)
    end = tokenizer.token_to_id("<end_of_utterance>")

    def see(path: str) -> np.ndarray:
        whole = np.ones((1, _PATCHES, _PATCHES), bool), np.arange(_PATCHES**2)[None]
        return tower.create_infer_request().infer([_pixels(path), *whole])[0][0]

    with ThreadPoolExecutor(2) as threads:
        for start in range(0, len(pictures), _TOGETHER):
            features = list(threads.map(see, pictures[start : start + _TOGETHER]))
            x = embed(ids[None])[0].repeat(len(features), axis=0)
            x[:, ids == tokenizer.token_to_id("<image>")] = features
            for reply in _greedy(decoder.create_infer_request(), embed, x, end, int(max_tokens)):
                print(json.dumps({"description": tokenizer.decode(reply).strip()}))


def _pixels(path: str) -> np.ndarray:
    """As SmolVLM's processor gives them, without splitting."""
    image = Image.open(path).convert("RGB")
    width, height = image.size
    short = int(_LONGEST / (width / height) if width >= height else _LONGEST * (width / height))
    size = (_LONGEST, short + short % 2)[:: 1 if width >= height else -1]
    tile = image.resize(size, Image.LANCZOS).resize((_TILE, _TILE), Image.LANCZOS)
    return (np.asarray(tile, np.float32).transpose(2, 0, 1)[None] / 255 - 0.5) / 0.5


def _greedy(request, embed, x: np.ndarray, end: int, max_tokens: int) -> list[list[int]]:
    """Rows leave the batch as they finish."""
    replies, rows, length = [[] for _ in x], np.arange(len(x)), 0
    going_on = rows
    for _ in range(max_tokens):
        positions = np.arange(length, length := length + x.shape[1])
        given = {
            "inputs_embeds": x,
            "attention_mask": np.ones((len(x), length), np.int64),
            "position_ids": np.tile(positions, (len(x), 1)),
            "beam_idx": going_on.astype(np.int32),
        }
        tokens = request.infer(given, share_outputs=True)[0][:, -1].argmax(-1)
        (going_on,) = np.nonzero(tokens != end)
        rows, tokens = rows[going_on], tokens[going_on]
        if not len(rows):
            break
        for row, token in zip(rows, tokens, strict=True):
            replies[row].append(int(token))
        x = embed(tokens[:, None])[0]
    return replies


if __name__ == "__main__":
    main(*sys.argv[1:])
