"""Writes the starter's study, in which model-written voices describe COCO photos.

    python -m benchmarks.starter.study COCO OUT

What they say comes from a photo's captions, and from the backbone's own account of it. A sentence
is left out if it names an object that the photo's boxes and other captions lack. Voices are dealt
to photos at random, so that no manner goes with any kind of content.
"""

import argparse
import csv
import itertools
import json
import random
import re
import shutil
from pathlib import Path

from benchmarks.starter.voices import Voice
from deper_jax import load_config
from deper_jax.data.coco.folder import CocoFolder
from deper_jax.data.files import digest
from deper_jax.data.text.claims import claims, classes_mentioned
from deper_jax.deper.frozen import FrozenModels
from deper_jax.metrics.truth import Instances
from deper_jax.models.vlm.generation import Request, TextGenerator

LICENCES = (4, 7)  # Attribution, and no known restrictions.
TRAIN, VAL, VOICES, PER_PHOTO = 144, 8, 288, 24
QUESTION, TOKENS = "Describe the image briefly.", 56
# Sentences on the picture as a picture, on its mood, or on what is written in it.
_NOT_OF_THINGS = re.compile(
    r"\b(image|picture|photo\w*|scene|atmosphere|overall|suggest\w*|indicat\w*|likely|possibly"
    r"|appears?|seems?|no|not|we|i|text|words?|left|right)\b|[\d\"“:*#\n]",
    re.IGNORECASE,
)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("coco", type=Path)
    parser.add_argument("out", type=Path)
    args, draw = parser.parse_args(), random.Random(0)
    (args.out / "images").mkdir(parents=True, exist_ok=True)
    listed = json.loads((args.coco / "captions.json").read_bytes())["images"]
    free = {image["file_name"] for image in listed if image["license"] in LICENCES}
    photos = [p for p in CocoFolder.load(args.coco).photos if p.name in free and p.split == "train"]
    photos = sorted(photos, key=lambda photo: digest(photo.id))[: TRAIN + VAL]

    kept = args.out / "accounts.json"  # They take minutes, so they are made only once.
    if not kept.exists():
        kept.write_text(json.dumps(_accounts([photo.path for photo in photos]), indent=1))
    voices = [(f"voice{number:03}", Voice.drawn(draw)) for number in range(VOICES)]
    turns = itertools.chain.from_iterable(draw.sample(voices, VOICES) for _ in itertools.count())
    instances, rows = Instances(args.coco / "instances.json"), []
    for place, (photo, account) in enumerate(
        zip(photos, json.loads(kept.read_text()), strict=True)
    ):
        shutil.copyfile(photo.path, args.out / "images" / photo.name)
        captions, details = _true_sentences(photo.captions, account, instances.boxed(photo.id))
        for name, voice in itertools.islice(turns, PER_PHOTO):
            text = voice.write(captions, details, draw)
            rows.append((name, photo.name, text, "train" if place < TRAIN else "val"))
    with (args.out / "descriptions.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("subject", "image", "description", "split"), *rows])
    print(f"{len(rows)} model-written trials")


def _accounts(pictures: list[Path]) -> list[str]:
    config = load_config("starter")
    frozen = FrozenModels.load(config, disk_gb=config.cache.disk_gb)
    backbone = frozen.backbone
    requests = [Request.plain(backbone, [frozen.image_tokens(p), QUESTION]) for p in pictures]
    return [reply.text for reply in TextGenerator(backbone, 54).generate(requests, TOKENS)]


def _true_sentences(captions: list[str], account: str, boxed: set[str]) -> tuple[list, list]:
    """The usable captions, and the account's usable sentences. The first sentence is a caption."""

    def is_true(sentence: str) -> bool:
        present = boxed.union(*(classes_mentioned(c) for c in captions if c != sentence))
        return all(claim & present for claim in claims(sentence))

    usual = r"(an?|the|two|three|four|some|several|people|there (is|are)) [^.;!?]+\.?\s*"
    usable = [c for c in captions if re.fullmatch(usual, c.strip(), re.I) and is_true(c)]
    usable = [c for c in usable if not _NOT_OF_THINGS.search(c)] or usable or list(captions)
    _, *rest = [_impersonal(each) for each in re.findall(r"[^.\s][^.]*\.", account)] or [""]
    details = [each for each in rest if not _NOT_OF_THINGS.search(each) and is_true(each)]
    return usable, [max(usable, key=len), *details]


def _impersonal(sentence: str) -> str:
    """The backbone says "we can see", which is a manner of its own."""
    seen = r"\b(we|i) can (also )?(see|observe) "
    sentence = re.sub(rf"{seen}(?=there )", "", sentence, flags=re.I)
    sentence = re.sub(rf"{seen}(?=an? |the )", "there is ", sentence, flags=re.I)
    sentence = re.sub(seen, "there are ", sentence, flags=re.I)
    return re.sub(r" in the image(?=\.)| color(ed)?(?= \w)", "", sentence)


if __name__ == "__main__":
    main()
