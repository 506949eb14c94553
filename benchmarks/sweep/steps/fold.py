"""A copy of a study without its test scenes, in which a third of the others are `val`."""

import csv
import shutil
import sys
from pathlib import Path

FOLDS = 3


def write_fold(out: Path, study: Path, fold: int) -> None:
    rows = _read(study / "descriptions.csv")
    tested = {row["scene"] for row in rows if row["split"] == "test"}
    seen = {row["subject"] for row in rows if row["split"] == "train"}
    held_out = sorted({row["scene"] for row in rows} - tested)[fold::FOLDS]
    for row in rows:
        enrols = "train" if row["subject"] in seen else "support"
        row["split"] = "val" if row["scene"] in held_out else enrols
    rows = [row for row in rows if row["scene"] not in tested]
    images = {row["image"] for row in rows}

    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    (out / "images").symlink_to(study.resolve() / "images")
    _write(out / "descriptions.csv", rows)
    for table in (study / "fixations.csv", study / "boxes.csv"):
        if table.exists():
            _write(out / table.name, [row for row in _read(table) if row["image"] in images])


def _read(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _write(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    write_fold(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
