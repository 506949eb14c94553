import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.speed import comparison, report, settings
from deper_jax import load_config
from deper_jax.storage.fields import flatten

ABSENT_BESIDE_GPUS = [
    *("tensorflow", "tensorflow_datasets", "spacy", "nltk", "ml_collections"),
    *("msgspec", "openpyxl", "platformdirs", "tensorboardX", "chardet", "pillow_heif"),
]


def test_both_sides_agree_with_only_jax_and_pytorch_installed(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({ABSENT_BESIDE_GPUS}))"
    )
    cases = ["train_distinct", "decode_1", "personas_16", "vision", "captioner", "scst_reward"]
    program = [sys.executable, Path(__file__).parents[1] / "benchmarks/run.py", "--json"]
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    results = json.loads(
        subprocess.check_output(
            [*program, "--model=tiny", "--rounds=1", "--only", *cases],
            env=os.environ | {"PYTHONPATH": path},
        )
    )
    assert list(results["ratios"]) == [cases[0], "train_distinct_tuned", *cases[1:]]
    for baseline in ("published", "tuned"):
        gaps = results["cases"]["train_distinct"][baseline]["gaps"]
        assert gaps.keys() == {"loss", "loss_des", "grad_norm"} and max(gaps.values()) < 1e-4
        assert results["cases"]["personas_16"][baseline]["gaps"] == {"tokens": 0}
    assert "| `train_distinct` | published |" in report.as_text(results)


@pytest.mark.parametrize(
    ("dtype", "ours", "exact", "complaint"),
    [
        ("float32", {"loss": 2.01, "tokens": [1, 2]}, None, "our loss and published"),
        ("float32", {"loss": np.nan, "tokens": [1, 2]}, None, "our loss"),
        ("float32", {"loss": 2.0, "tokens": [1, 3]}, None, "our tokens"),
        ("float32", {"loss": 2.0, "tokens": [1]}, None, "our tokens"),
        ("bfloat16", {"loss": 2.01, "tokens": [1, 3]}, {"loss": 2.1}, "ours in float32"),
    ],
)
def test_sides_that_differ_are_not_timed(dtype, ours, exact, complaint):
    begun = {"ours": {"answers": ours}, "published": {"answers": {"loss": 2.0, "tokens": [1, 2]}}}
    with pytest.raises(SystemExit, match=complaint):
        comparison._gaps("vision", begun, dtype, exact)


def test_the_settings_are_those_of_the_configs():
    captioner = settings.captioner("qwen2vl")
    sizes = captioner.pop("sizes")
    captioner["model"] |= {name: size for name, size in sizes.items() if "width" in name}
    for name, given in {
        "token_cpu": settings.deper("smolvlm"),
        "coco_ln": settings.deper("qwen2vl"),
        "gaze_table1": captioner,
    }.items():
        fields = flatten(load_config(name).to_dict())
        assert flatten(given).items() <= fields.items()
