"""What earlier releases stored. The archives are never made again by later code.

0.1.0 holds a `study`, two tiny pretrained models (`backbone` and `encoder`), one run both `stopped`
half way through its second stage and `finished`, a persona, and what it `described.json`.

0.3.0 holds a `study` without a split and a `coco` folder; the runs `deper` and `gaze`, each also
`-stopped` half way through its second stage; the personas `newcomer` and `starter-1`; a study that
was `prepared` from `exports`; a `collection` in which one of two simulated people has finished;
and in `released.json` what each of them gave. Its runs use the pretrained models of 0.1.0.
"""

import tarfile
from pathlib import Path

import pytest

from deper_jax.storage.log import read_log
from tests.tiny_runs import read_lines


def unpack(release, folder):
    """Runs name their data by relative paths, so work in `folder` to use them."""
    if release != "0.1.0":
        _extract("0.1.0", folder, only=("backbone", "encoder"))
    _extract(release, folder)
    return folder


def losses(run):
    return [entry["loss"] for entry in read_log(Path(run)) if "loss" in entry]


def assert_predicts_as(folder, released):
    found, stored = (read_lines(Path(f, "predictions.jsonl")) for f in (folder, released))
    assert len(found) >= 5
    for new, old in zip(found, stored, strict=True):
        assert new == old | ({"nll": pytest.approx(old["nll"], rel=1e-4)} if "nll" in old else {})


def _extract(release, folder, only=""):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        members = [member for member in archive if member.name.startswith(only)]
        archive.extractall(folder, members, filter="data")
