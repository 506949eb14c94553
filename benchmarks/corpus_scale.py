"""Converts a generated Localized Narratives file and trains on it, at several sizes.

    python -m benchmarks.corpus_scale SCRATCH [--records 13500 135000]

Each record has about 42 words, a trace of about 1,000 samples and a picture of its own. Training
is `coco_ln` with tiny random models: 50 steps of each stage, from an empty cache. SCRATCH needs
45 kB a record, and what is written there is deleted.
"""

import argparse
import io
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil
from PIL import Image

from deper_jax.data.text.pipelines import ENGLISH, cached_pipeline

STEPS = 50
THINGS = (
    *("man", "woman", "dog", "cat", "horse", "table", "chair", "window", "building", "tree"),
    *("car", "bus", "train", "plate", "pizza", "bottle", "laptop", "kite", "boat", "fence"),
    *("road", "wall", "shirt", "umbrella", "bench", "giraffe", "clock", "bed", "lamp", "mirror"),
)
COLOURS = ("white", "black", "red", "green", "blue", "yellow", "brown", "small", "large", "wooden")
SENTENCES = (
    "In this image we can see a {0} {1} and a {2}.",
    "On the left side there is a {1} near the {0} {2}.",
    "In the background I can see the {1}, a {0} {2} and the sky.",
    "There is a {0} {1} which is placed on the {2}.",
    "At the bottom of the picture we can observe a {1} beside a {2}.",
)


def write_corpus(folder: Path, records: int) -> None:
    chance, noise = random.Random(0), np.random.default_rng(0)
    traces = [make_trace(noise) for _ in range(500)]  # Spelling them out is the slow part.
    pictures = [make_jpeg(noise) for _ in range(64)]
    (folder / "images").mkdir(parents=True)
    with (folder / "narratives.jsonl").open("w") as file:
        for number in range(records):
            # What follows a JPEG's end marker makes it a file of its own.
            picture = chance.choice(pictures) + b"%d" % number
            (folder / "images" / f"{number:012}.jpg").write_bytes(picture)
            seconds, trace = chance.choice(traces)
            record = {
                "dataset_id": "mscoco_train2017" if number % 17 else "mscoco_val2017",
                "image_id": str(number),
                "annotator_id": chance.randrange(108),
                **make_speech(chance, seconds),
            }
            file.write(f'{json.dumps(record)[:-1]}, "traces": {trace}}}\n')


def make_speech(chance: random.Random, seconds: float) -> dict[str, object]:
    caption = " ".join(
        sentence.format(chance.choice(COLOURS), *chance.sample(THINGS, 2))
        for sentence in chance.sample(SENTENCES, chance.randint(2, 5))
    )
    words = caption.split()
    times = np.linspace(0, seconds, len(words) + 1).round(3).tolist()
    timed = [
        {"utterance": word, "start_time": start, "end_time": end}
        for word, start, end in zip(words, times, times[1:], strict=False)
    ]
    return {"caption": caption, "timed_caption": timed}


def make_trace(noise: np.random.Generator) -> tuple[float, str]:
    """A wandering pointer at 60 Hz, in up to three segments with a second between them."""
    count = int(noise.integers(500, 1500))
    walk = noise.random(2) + noise.normal(0, 0.012, (count, 2)).cumsum(axis=0)
    points = 1.1 * np.abs((walk + 1) % 2 - 1) - 0.05
    parts = np.array_split(np.column_stack([points, np.arange(count) / 60]), noise.integers(1, 4))
    segments = [
        [{"x": x, "y": y, "t": round(t + pause, 3)} for x, y, t in part.round(4).tolist()]
        for pause, part in enumerate(parts)
    ]
    return segments[-1][-1]["t"], json.dumps(segments)


def make_jpeg(noise: np.random.Generator) -> bytes:
    file = io.BytesIO()
    Image.fromarray(noise.integers(0, 256, (6, 8, 3), np.uint8)).resize((64, 48)).save(file, "JPEG")
    return file.getvalue()


def save_models(folder: Path) -> None:
    from tests.tiny_models import save_dinov3, save_qwen2vl

    for name, save in (("backbone", save_qwen2vl), ("encoder", save_dinov3)):
        (folder / name).mkdir()
        save(folder / name)


def measure(
    label: str, cache: Path, *arguments: object, started: Callable[[], bool] | None = None
) -> None:
    """Runs `deper`, and prints its times and its peak of resident memory."""
    command = [sys.executable, "-m", "deper_jax", *map(str, arguments)]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=sys.stderr, env=os.environ | {"DEPER_CACHE": cache})
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        if started and started():
            cpu, started = sum(psutil.Process(process.pid).cpu_times()[:2]), None
            print(f"  first step: {time.perf_counter() - start:.0f} s, {cpu:.0f} s of CPU")
        time.sleep(0.2)
    _, status, usage = ended
    if status:
        sys.exit(f"{label} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"  {label}: {time.perf_counter() - start:.0f} s, "
        f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU, peak {peak / 1e9:.2f} GB",
        flush=True,
    )


def convert_and_train(folder: Path, models: Path) -> None:
    language, study, log = cached_pipeline(ENGLISH), folder / "study", folder / "run" / "log.jsonl"
    sources = folder / "narratives.jsonl", "--images", folder / "images", "--language", language
    measure(
        "prepare", folder / "cache", "prepare", "localized-narratives", *sources, "--out", study
    )

    fields = {"data.path": study, "stop_after": "adapter", "logging.every": 1}
    fields |= {"backbone.name": models / "backbone", "backbone.max_pixels": 4 * 28**2}
    fields |= {"encoder.name": models / "encoder", "encoder.size": 64}
    fields |= {"model.width": 32, "model.ffn_width": 32, "evaluation.language": language}
    for stage in ("encoder", "adapter"):
        fields |= {f"stages.{stage}.steps": STEPS, f"stages.{stage}.validation_batches": 2}
    measure(
        f"train, {STEPS} steps of each stage",
        folder / "empty-cache",
        *("train", "--config", "coco_ln", "--workdir", log.parent),
        *(f"--config.{name}={value}" for name, value in fields.items()),
        started=lambda: log.exists() and b'"step": 1,' in log.read_bytes(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--records", type=int, nargs="+", default=[13_500, 135_000])
    args = parser.parse_args()

    args.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.scratch) as models:
        # Apart, since a child's peak of memory starts from its parent's.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(save_models, Path(models)).result()
        for records in args.records:
            with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
                write_corpus(Path(folder), records)
                size = Path(folder, "narratives.jsonl").stat().st_size
                print(f"{records:,} records, {size / 1e9:.2f} GB", flush=True)
                convert_and_train(Path(folder), Path(models))


if __name__ == "__main__":
    main()
