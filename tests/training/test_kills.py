"""A small form of benchmarks/kills.py."""

import multiprocessing
import random
import time

import numpy as np

from deper_jax.storage.folder import Folder
from deper_jax.storage.stages import StageFolder
from tests.training.test_loop import Regression, fit, losses

STAGE = {"steps": 64, "validate_every": 2}


def test_ten_kills_at_random_moments_lose_and_change_nothing(tmp_path):
    context, draw = multiprocessing.get_context("forkserver"), random.Random(0)
    context.set_forkserver_preload(["tests.training.test_loop", "tensorboardX"])
    task, cut, saved = Regression(size=1, noise=0.3), tmp_path / "cut", [0]
    whole = fit(tmp_path / "whole", task, **STAGE)
    for moment in sorted(draw.sample(range(1, 50), 10)):
        process = context.Process(target=fit, args=(cut, task), kwargs=STAGE)
        process.start()
        wanted = max(moment, len(losses(cut)) + 1)
        while process.is_alive() and len(losses(cut)) < wanted:
            time.sleep(0.005)
        time.sleep(draw.uniform(0, 0.03))
        process.kill()
        process.join()
        assert process.exitcode in (0, -9)
        saved.append(StageFolder(Folder(cut / "stages/s")).steps_taken)
        assert saved[-1] >= max(saved[-2], len(losses(cut)) - 4)  # One save may be under way.
    assert len(set(saved)) > 3
    np.testing.assert_array_equal(fit(cut, task, **STAGE)["kernel"], whole["kernel"])
    assert losses(cut) == losses(tmp_path / "whole")
