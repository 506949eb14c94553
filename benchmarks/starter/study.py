"""Writes the starter's study: the `train` and `val` rows of `scenes`, widened by simulated writers.

    python -m benchmarks.starter.study SCENES COCO OUT

Each real person also gets a simulated stand-in, under their own id, who describes COCO photos in
the manner of their training rows. Other simulated writers describe both kinds of picture. So no
manner goes with any kind of content. Half of the real trials lose their attention, at random.
"""

import argparse
import collections
import csv
import dataclasses
import json
import random
import shutil
from pathlib import Path

from benchmarks.starter.writers import Manner
from deper_jax.data.coco.folder import CocoFolder
from deper_jax.data.study.study import Study

LICENCES = (4, 7)  # Attribution, and no known restrictions.
PHOTOS = {"train": 160, "val": 8}
WRITERS, PER_PICTURE = 64, 12


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("scenes", "coco", "out"):
        parser.add_argument(name, type=Path)
    args, draw = parser.parse_args(), random.Random(0)
    (args.out / "images").mkdir(parents=True)
    real = [trial for trial in Study.load(args.scenes).trials if trial.split in PHOTOS]
    manners, said = collections.defaultdict(list), collections.defaultdict(list)
    rows, fixations = [], []
    for trial in real:
        rows.append((trial.subject, trial.image, trial.description, trial.split))
        if trial.split == "train":
            manners[trial.subject].append(Manner.of(trial.description))
            said[trial.image].append(trial.description)
            if draw.random() < 0.5:
                fixations += [(trial.subject, trial.image.name, *row) for row in trial.fixations]
    people, simulated = list(manners), [f"simulated{n:02}" for n in range(WRITERS)]
    for name in simulated:
        usual = Manner.drawn(draw)
        lengths = (usual.words * draw.lognormvariate(0, 0.2) for _ in range(10))
        manners[name] = [dataclasses.replace(usual, words=length) for length in lengths]

    def describe(writers: list[str], image: Path, captions: list[str], regions, split: str) -> None:
        for name in writers:
            text = draw.choice(manners[name]).write(captions, regions, draw)
            rows.append((name, image, text, split))

    for image, descriptions in said.items():
        describe(draw.sample(simulated, PER_PICTURE // 2), image, descriptions, None, "train")
    listed = json.loads((args.coco / "captions.json").read_bytes())["images"]
    free = {image["file_name"] for image in listed if image["license"] in LICENCES}
    photos = [photo for photo in CocoFolder.load(args.coco).photos if photo.name in free]
    for split, count in PHOTOS.items():
        for photo in draw.sample([each for each in photos if each.split == split], count):
            writers = draw.sample(people, PER_PICTURE // 2) + draw.sample(
                simulated, PER_PICTURE // 2
            )
            describe(writers, photo.path, photo.captions, photo.labelled, split)

    for image in {row[1] for row in rows}:
        shutil.copyfile(image, args.out / "images" / image.name)
    rows = [(subject, image.name, *rest) for subject, image, *rest in rows]
    for name, table in {
        "descriptions.csv": [("subject", "image", "description", "split"), *rows],
        "fixations.csv": [("subject", "image", "x", "y", "start", "duration"), *fixations],
    }.items():
        with (args.out / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(table)
    print(f"{len(real)} real and {len(rows) - len(real)} simulated trials")


if __name__ == "__main__":
    main()
