"""A small study, and settings that take any config through it in a few steps."""

import csv
import json

from deper_jax.data.study.simulated import draw_study
from deper_jax.data.text.description import Description, ended_cleanly

SUBJECTS = ("terse", "vivid", "focused", "newcomer", "casual")


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def save_study(folder):
    """Three seen and two unseen viewers, on six scenes. No one has gaze on the first."""
    draw_study(folder)
    scenes = {f"scene{number:02}.png" for number in (1, 2, 3, 11, 12, 13)}
    for table in ("descriptions.csv", "fixations.csv"):
        rows = read_rows(folder / table)
        rows = [row for row in rows if row["subject"] in SUBJECTS and row["image"] in scenes]
        for row in rows:
            if row["subject"] == "casual" and row.get("split") == "train":
                row["split"] = "support"
        write_rows(folder / table, [r for r in rows if "split" in r or "01" not in r["image"]])
    return folder


def small(study, backbone, encoder):
    fields = {"data.path": str(study), "backbone.name": str(backbone)}
    fields |= {"encoder.name": str(encoder), "encoder.size": 64, "backbone.max_pixels": 4 * 28**2}
    fields |= {f"model.{name}": 16 for name in ("width", "ffn_width", "max_words")}
    fields |= {"model.encoder_layers": 1, "model.decoder_layers": 1, "model.max_boxes": 4}
    fields |= {"loss.bank": 8, "data.max_tokens": 8, "evaluation.max_tokens": 6}
    fields |= {"logging.every": 1, "refine.steps": 3}
    for stage in ("encoder", "adapter", "tokens"):
        settings = {"steps": 4, "batch": 4, "per_image": 2, "validate_every": 2, "warmup": 0}
        fields |= {f"stages.{stage}.{name}": value for name, value in settings.items()}
    return fields


def flags(fields):
    return [f"--config.{name}={value}" for name, value in fields.items()]


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def as_described(text, truncated=True):
    """What `describe` makes of a text as it was decoded. Tiny models never stop by themselves."""
    return ended_cleanly(Description(text, truncated), None)
