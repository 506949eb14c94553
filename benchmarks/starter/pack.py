"""Turns a finished run into a starter: float16 weights, a new id, and no path of this machine.

python -m benchmarks.starter.pack RUN deper_jax/starters/starter-N
"""

import argparse
import copy
from pathlib import Path

import numpy as np

from deper_jax.data.files import digest
from deper_jax.storage.run import Run, Trained
from deper_jax.storage.weights import weights_digest


def pack(source: Path, out: Path) -> None:
    run = Run.open(source)
    weights, average, model_id = run.trained()
    halves = {name: weight.astype(np.float16) for name, weight in weights.items()}
    config = copy.deepcopy(dict(run.config)) | {"start_from": ""}
    config["data"]["path"] = Path(config["data"]["path"]).name
    out.mkdir(parents=True)  # A starter that exists is never replaced.
    starter = Run(out, config, run.record)
    starter.save()
    starter.save_trained(Trained(halves, average, digest(model_id, weights_digest(halves))[:12]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    pack(args.run, args.out)
