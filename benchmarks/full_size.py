"""Writes a random checkpoint of Qwen2-VL's full shape, and checks it as `parity.py` does.

    hf download Qwen/Qwen2-VL-2B-Instruct --exclude '*.safetensors' --local-dir METADATA
    python benchmarks/full_size.py METADATA FOLDER

FOLDER gets the hub's files, shards, tensor names and bfloat16, and serves as a backbone afterwards.
"""

import argparse
import json
import multiprocessing
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from parity import check

INDEX = "model.safetensors.index.json"


def write_checkpoint(metadata: Path, folder: Path) -> None:
    """Names and shards come from the hub's index and shapes from `transformers`, none from us."""
    import torch
    import transformers
    from safetensors.torch import save_file

    with torch.device("meta"):
        config = transformers.AutoConfig.from_pretrained(metadata)
        model = transformers.Qwen2VLForConditionalGeneration(config)
    shapes = {
        name.replace("model.visual", "visual").replace("model.language_model", "model"): value.shape
        for name, value in model.named_parameters()
    }
    shards = json.loads((metadata / INDEX).read_bytes())["weight_map"]
    assert shapes.keys() == shards.keys(), shapes.keys() ^ shards.keys()

    def draw(name: str) -> torch.Tensor:
        noise = torch.randn(shapes[name])
        if noise.ndim > 1:
            return noise.mul_(noise[0].numel() ** -0.5).bfloat16()
        return (0.2 * noise + (0 if name.endswith("bias") else 1)).bfloat16()

    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    for path in [*metadata.glob("*.json"), *metadata.glob("*.txt")]:
        shutil.copyfile(path, folder / path.name)
    for shard in sorted(set(shards.values())):
        names = [name for name in shards if shards[name] == shard]
        save_file({name: draw(name) for name in names}, folder / shard, {"format": "pt"})
    parameters = sum(shape.numel() for shape in shapes.values())
    print(f"{len(shapes)} tensors, {parameters:,} parameters", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("metadata", type=Path, help="the hub's folder, without its weights")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    if not (args.metadata / INDEX).is_file():
        parser.error(f"{args.metadata} has no {INDEX}.")
    if any(args.folder.glob("*.safetensors")):
        parser.error(f"{args.folder} already holds weights. Check them with parity.py.")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(write_checkpoint, args.metadata, args.folder).result()
    sys.exit(0 if check(str(args.folder)) else 1)


if __name__ == "__main__":
    main()
