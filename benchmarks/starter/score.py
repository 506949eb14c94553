"""Scores a starter for voice and truth, on real writers who are each enrolled from five texts.

    python -m benchmarks.starter.score COCO PHOTOBOOK [--model RUN] [--split val]

There are ten groups of 16 of PhotoBook's writers, and each group describes `--each` COCO photos of
its own. Half of the group describes each photo, in turn. `--split val` takes other writers and
other photos, for choosing settings.
"""

import argparse
import collections
import json
import re
from pathlib import Path

import numpy as np

from benchmarks.starter.photobook import EXAMPLES, GROUPS, WRITERS, Writer, by_rule, writer_groups
from deper_jax import Personalizer, Trial
from deper_jax.data.coco.folder import CocoFolder
from deper_jax.data.files import digest, write_json
from deper_jax.data.study.study import Study
from deper_jax.data.text.description import Description
from deper_jax.data.text.loops import before_loop
from deper_jax.deper.frozen import FrozenModels
from deper_jax.deper.trained import TrainedModel
from deper_jax.metrics import truth
from deper_jax.metrics.rows import Row
from deper_jax.metrics.voice import Voices, Writing
from deper_jax.storage.run import Run
from deper_jax.storage.starters import starter_folder

# Markup, numbering, a word said twice, or an end in mid-phrase.
_FAULT = re.compile(
    r"[*#_<>|\[\]\n]|(^|\s)-?\d+\.\s|\d of \d|\b(\w+) \2\b|\b(an?|the|and|of|is|are)\W*$", re.I
)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("coco", type=Path)
    add("photobook", type=Path)
    add("--model", type=Path, help="default: the newest starter")
    add("--split", choices=("test", "val"), default="test")
    add("--each", type=int, default=10, help="photos for each group of writers")
    add("--groups", type=int, default=GROUPS, help="fewer groups, for a quick look")
    add("--out", type=Path, help="a JSON file for every description, from which it resumes")
    args = parser.parse_args()
    run = Run.open(args.model or starter_folder())
    frozen = FrozenModels.load(run.config, run, run.config.cache.disk_gb)
    model = Personalizer(TrainedModel.of(run, frozen=frozen))
    photos = [photo for photo in CocoFolder.load(args.coco).photos if photo.split == args.split]
    photos.sort(key=lambda photo: digest(photo.id))

    voice, rows, broken = collections.defaultdict(list), [], []
    kept = json.loads(args.out.read_bytes()) if args.out and args.out.exists() else {}
    for number, writers in enumerate(writer_groups(Study.load(args.photobook), args.split)):
        if number == args.groups:
            break
        own = [photos[(number * args.each + place) % len(photos)] for place in range(args.each)]
        personas = [model.enroll(list(map(_text_alone, writer.examples))) for writer in writers]
        said = []
        for place, photo in enumerate(own):
            half = slice(place % 2, None, 2)
            if (key := f"{number}/{photo.id}") not in kept:
                (texts,) = model.describe(photo.path, personas[half])
                kept[key] = [[text, is_broken(text)] for text in texts]
                if args.out:
                    write_json(args.out, kept)
            given = {"image": photo.id, "references": tuple(photo.captions)}
            for writer, (text, faulty) in zip(writers[half], kept[key], strict=True):
                said.append(Row(subject=writer.name, prediction=text, **given))
                broken.append(faulty)
        for name, share in _voice(writers, said).items():
            voice[name].append(share)
        rows += said

    print(f"Voice by chance: {1 / WRITERS:.3f}")
    for name, shares in voice.items():
        _show(f"Voice, {name}", shares)
    photo = np.unique([row.image for row in rows], return_inverse=True)[1]
    found = truth.statistics(rows, truth.Instances(args.coco / "instances.json"))
    for key, values in ({k: s.per_row() for k, s in found.items()} | {"broken": broken}).items():
        name = key.removesuffix("_human").replace("_", " ").capitalize()
        whose = "COCO captions" if key.endswith("_human") else "model"
        _show(f"{name}, {whose}", np.bincount(photo, values) / np.bincount(photo))


def is_broken(text: Description) -> bool:
    """Whether it was cut, is empty, loops or holds scraps."""
    return text.truncated or not text or before_loop(text) != text or bool(_FAULT.search(text))


def _voice(writers: list[Writer], said: list[Row]) -> dict[str, float]:
    """The rule works on a photo's first caption, with each of a writer's examples in turn."""
    examples = {writer.name: writer.examples for writer in writers}
    turns = (examples[r.subject][n // WRITERS % EXAMPLES].description for n, r in enumerate(said))
    texts = {
        "own five texts": [_writing(trial) for writer in writers for trial in writer.examples],
        "rule": [Writing(row.subject, by_rule(row.references[0], next(turns))) for row in said],
        "model": [Writing(row.subject, row.prediction) for row in said],
    }
    voices = Voices(_writing(trial) for writer in writers for trial in writer.other)
    return {name: np.nanmean(voices.attribute(each).hits) for name, each in texts.items()}


def _text_alone(trial: Trial) -> Trial:
    return Trial(image=trial.image, description=trial.description)


def _writing(trial: Trial) -> Writing:
    return Writing(trial.subject, trial.description, trial.scene)


def _show(name: str, values) -> None:
    """The mean, with a 95% bootstrap interval over `values`, which are groups or photos."""
    draws = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = np.percentile(draws, [2.5, 97.5])
    print(f"{name}: {np.mean(values):.3f} ({low:.3f} to {high:.3f})", flush=True)


if __name__ == "__main__":
    main()
