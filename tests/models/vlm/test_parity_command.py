import subprocess
import sys

import numpy as np
import pytest

from benchmarks import parity


def run(*arguments):
    command = [sys.executable, parity.__file__, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_command_reports_a_match(tiny_dinov3):
    done = run(tiny_dinov3)
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].split()[:3] == ["patch", "features", "49x16"]


def test_a_folder_without_a_model_gets_one_message(tmp_path):
    done = run(tmp_path)
    assert done.returncode == 2
    assert done.stderr == f"{tmp_path} is not a model's folder: it has no config.json.\n"


@pytest.mark.parametrize(
    ("ours", "expected"),
    [([1.0, np.nan], [1.0, 2.0]), ([2.0], [2.0, 2.0]), ([2.01], [2.0]), ([150_001], [150_000])],
)
def test_nan_another_shape_an_error_or_another_token_is_a_mismatch(ours, expected):
    right = np.array(expected)
    gap = parity.gaps({"x": [right, np.array(ours)]}, {"x": [right, right]})["x"]
    assert not gap.within(1e-3)
