"""Turns a finished run into a starter: float16 weights, a new id, and no path of this machine.

python -m benchmarks.starter.pack RUN deper_jax/starters/starter-N
"""

import argparse
from pathlib import Path

import numpy as np

from deper_jax.data.files import digest
from deper_jax.storage.folder import Folder
from deper_jax.storage.locations import PATHS
from deper_jax.storage.run import Run, SavedModel
from deper_jax.storage.weights import weights_digest


def pack(source: Path, out: Path) -> None:
    run = Run.open(source)
    model_id, weights, average = run.model()
    halves = {name: weight.astype(np.float16) for name, weight in weights.items()}
    out.mkdir(parents=True)  # A starter that exists is never replaced.
    starter = Run(Folder(out), {**run.fields, "start_from": ""}, run.record)
    starter.save()
    starter.folder.remove(PATHS)
    saved = SavedModel(digest(model_id, weights_digest(halves))[:12], halves, average)
    starter.save_model(saved, run.weights["steps"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    pack(args.run, args.out)
