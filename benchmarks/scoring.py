"""Times the scorer, CLS and start-up included, as a study grows.

    python benchmarks/scoring.py CAPTIONS [--subjects 30 300] [--images 10] [--apart] [--no-cls]

CAPTIONS is a COCO annotation file. Each description joins the start of one caption of its image to
the end of another, so descriptions of an image overlap as people's do, and few are the same.
"""

import argparse
import itertools
import json
import multiprocessing
import os
import random
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from deper_jax.metrics.scorer import Row, Scorer


def make_rows(captions: Path, subjects: int, images: int, apart: bool, cls: bool) -> list[Row]:
    """Each subject describes `images` images. Rows that name no subject have no CLS."""
    by_image = defaultdict(list)
    for annotation in json.loads(captions.read_bytes())["annotations"]:
        by_image[str(annotation["image_id"])].append(annotation["caption"].split())
    chance = random.Random(0)

    def describe(image: str) -> str:
        start, end = chance.sample(by_image[image], 2)
        return " ".join(start[: chance.randint(3, 8)] + end[-chance.randint(3, 8) :])

    return [
        Row(
            image=f"{image} of s{n}" if apart else image,
            subject=f"s{n}" if cls else None,
            prediction=describe(image),
            references=(describe(image),),
        )
        for image in chance.sample(sorted(by_image), images)
        for n in range(subjects)
    ]


def seconds_to_score(rows: list[Row]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU time with Java's included."""
    start, cpu_start = time.perf_counter(), sum(os.times()[:4])
    with Scorer() as scorer:
        result = scorer.score(rows)
    assert None not in (result["meteor"], result["oss"]), result["reasons"]
    return time.perf_counter() - start, sum(os.times()[:4]) - cpu_start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captions", type=Path)
    parser.add_argument("--subjects", type=int, nargs="+", default=[30, 300])
    parser.add_argument("--images", type=int, nargs="+", default=[10])
    parser.add_argument("--apart", action="store_true", help="no two subjects share an image")
    parser.add_argument("--no-cls", action="store_true", help="time every score but CLS")
    args = parser.parse_args()

    times = []
    for subjects, images in itertools.product(args.subjects, args.images):
        rows = make_rows(args.captions, subjects, images, args.apart, not args.no_cls)
        # A new process for each size, so that none gains from another's start-up.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            times.append(pool.submit(seconds_to_score, rows).result())
        (first_clock, first_cpu), (clock, cpu) = times[0], times[-1]
        print(
            f"{subjects} subjects x {images} images: {clock:.0f} s "
            f"({clock / first_clock:.1f}x), {cpu:.0f} s of CPU ({cpu / first_cpu:.1f}x)",
            flush=True,
        )


if __name__ == "__main__":
    main()
