"""Checks that `deper describe --out --sidecar` survives kills, and that its memory stays flat.

    python benchmarks/photo_folders.py [--kills 5] [--seed 0]

It uses the tiny model of the test suite, so that much of the time is spent on writing. It needs
exiftool.
"""

import argparse
import csv
import json
import os
import random
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from PIL import Image

TINY = Path(__file__).resolve().parents[1] / "tests/released/0.1.0.tar.xz"
FEW, MANY = 200, 2000
CONTROLS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f]")  # The tiny model says them, and XML has none.


def make_photos(folder: Path, count: int) -> list[Path]:
    folder.mkdir()
    draw = random.Random(count)
    photos = [folder / f"{number:04}.jpg" for number in range(count)]
    for photo in photos:
        Image.frombytes("RGB", (8, 6), draw.randbytes(144)).resize((640, 480)).save(photo)
    return photos


def start(folder: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "deper_jax", "describe", str(folder), "--model=finished"]
    command += ["--persona=newcomer.safetensors", f"--out={folder}.csv", "--sidecar=xmp", "--json"]
    with Path("errors.txt").open("a") as errors, Path(f"{folder}.printed").open("a") as printed:
        return subprocess.Popen(command, stdout=printed, stderr=errors)


def finish(process: subprocess.Popen) -> float:
    """Returns the most memory that the process held, in megabytes."""
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(Path("errors.txt").read_text()[-3000:])
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def exiftool(*arguments: object) -> str:
    command = ["exiftool", "-q", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, check=True, text=True).stdout


def survives_kills(kills: int, draw: random.Random) -> bool:
    photos = make_photos(folder := Path("killed"), FEW)
    exiftool("-XMP:Rating=4", "-o", "%d%f.%e.xmp", *photos[::2])
    printed = Path("killed.printed")
    for target in sorted(draw.sample(range(1, FEW - 25), kills)):
        process = start(folder)
        target = max(target, printed.read_text().count("\n") + 1)
        while printed.read_text().count("\n") < target and process.poll() is None:
            time.sleep(0.001)
        time.sleep(draw.uniform(0, 0.01))
        if process.poll() is not None:
            sys.exit("The run ended before it could be killed. Take another seed.")
        process.kill()
        process.wait()
        print(f"Killed after {len(printed.read_text().splitlines())} photos.", flush=True)
    finish(start(folder))

    with Path("killed.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    sidecars = json.loads(exiftool("-json", "-ext", "xmp", folder))
    sidecars.sort(key=lambda each: each["FileName"])
    shown = [json.loads(line)["image"] for line in printed.read_text().splitlines()]
    checks = {
        "each photo has one row": [row["image"] for row in rows] == list(map(str, photos)),
        "none was printed twice": len(shown) == len(set(shown)),
        "each sidecar has its row's text": [str(s.get("AltTextAccessibility")) for s in sidecars]
        == [CONTROLS.sub(" ", row["description"]) for row in rows],
        "earlier fields are intact": [s.get("Rating") for s in sidecars] == [4, None] * (FEW // 2),
        "no other file is left": len(list(folder.iterdir())) == 2 * FEW,
    }
    for name, holds in checks.items():
        print(f"{name}: {'yes' if holds else 'NO'}", flush=True)
    return all(checks.values())


def memory_is_flat() -> bool:
    peaks = []
    for count in (FEW, MANY):
        make_photos(folder := Path(f"photos{count}"), count)
        peaks.append(finish(start(folder)))
        print(f"{count:,} photos: at most {peaks[-1]:.0f} MB.", flush=True)
    return peaks[1] < 1.05 * peaks[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tarfile.open(TINY) as archive:
        archive.extractall(filter="data")
    results = survives_kills(args.kills, random.Random(args.seed)), memory_is_flat()
    sys.exit(not all(results))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
