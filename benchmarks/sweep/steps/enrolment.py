"""The median seconds to enrol an unseen person, with the model loaded and their pictures cached."""

import statistics
import sys
import time
from pathlib import Path

from deper_jax import Personalizer, Study
from deper_jax.cli.process import keep_freed_memory
from deper_jax.data.files import write_json
from deper_jax.storage.run import Run

_PEOPLE = 3


def time_enrolment(out: Path, folder: Path, refine: bool) -> None:
    run, model, seconds = Run.open(folder), Personalizer.load(folder), []
    study = Study.load(run.config["data"]["path"])
    unseen = [subject for subject in study.subjects if subject not in run.record["subjects"]]
    for subject in unseen[: 1 + _PEOPLE]:
        began = time.perf_counter()
        model.enroll(study.trials_of(subject), refine=refine)
        seconds.append(time.perf_counter() - began)
    write_json(out / "seconds.json", statistics.median(seconds[1:]))  # The first also compiles.


if __name__ == "__main__":
    keep_freed_memory()
    time_enrolment(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] == ["refine"])
