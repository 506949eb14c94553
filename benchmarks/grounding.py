"""How many captions are grounded in their labelled boxes, and a sample to judge the result by.

python -m benchmarks.grounding COCO_FOLDER OUT_FOLDER
"""

import sys
import textwrap
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from deper_jax.data.coco.folder import CocoFolder
from deper_jax.data.files import digest
from deper_jax.data.images import open_image
from deper_jax.data.text.grounding import ground
from deper_jax.report.drawing import draw_sequence

SAMPLE, COLUMNS, ROWS, SIDE, MARGIN = 100, 5, 4, 352, 56


def main(data: Path, out: Path) -> None:
    photos = CocoFolder.load(data).photos
    every = [(p, text, ground(text, p.labelled.labels)) for p in photos for text in p.captions]
    for least in (1, 2):
        share = sum(len(mentions) >= least for *_, mentions in every) / len(every)
        print(f"{share:.1%} of {len(every):,} captions have {least} or more regions")

    sample = sorted((each for each in every if each[2]), key=lambda each: digest(each[1]))[:SAMPLE]
    print(f"{sum(len(each[2]) for each in sample)} regions in {SAMPLE} captions are drawn in {out}")
    out.mkdir(parents=True, exist_ok=True)
    for first in range(0, SAMPLE, COLUMNS * ROWS):
        sheet = Image.new("RGB", (COLUMNS * SIDE, ROWS * (SIDE + MARGIN)), "white")
        for place, (photo, text, mentions) in enumerate(sample[first : first + COLUMNS * ROWS]):
            regions = photo.labelled.take([each.region for each in mentions]).as_json()
            gaze = [r | {"label": m.name} for r, m in zip(regions, mentions, strict=True)]
            picture = open_image(photo.path)
            picture.thumbnail((SIDE - 4, SIDE))
            x, y = place % COLUMNS * SIDE, place // COLUMNS * (SIDE + MARGIN)
            sheet.paste(draw_sequence(picture, gaze), (x, y + MARGIN))
            lines = textwrap.fill(f"{first + place + 1}. {text}", 48)
            ImageDraw.Draw(sheet).text((x, y), lines, "black", ImageFont.load_default(14))
        sheet.save(out / f"from{first + 1:02}.png")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:3]))
