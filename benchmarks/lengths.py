"""Shows whether a run has learned how much each person says.

    python benchmarks/lengths.py RUN

For each group: the correlation, over subjects, between the mean number of words in their real and
in their generated descriptions.
"""

import argparse
import collections
import json
from pathlib import Path

import numpy as np


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    lines = (parser.parse_args().run / "predictions.jsonl").read_text().splitlines()
    lengths: dict[str, dict[str, list[tuple[int, int]]]] = {}
    for row in map(json.loads, lines):
        subjects = lengths.setdefault(row["group"], collections.defaultdict(list))
        subjects[row["subject"]].append(
            (len(row["reference"].split()), len(row["prediction"].split()))
        )
    for group, subjects in lengths.items():
        real, generated = np.array([np.mean(pairs, axis=0) for pairs in subjects.values()]).T
        print(
            f"{group}: correlation {np.corrcoef(real, generated)[0, 1]:.3f} over {len(subjects)} "
            f"subjects; {real.mean():.1f} real and {generated.mean():.1f} generated words"
        )


if __name__ == "__main__":
    main()
