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


def unpack(release, folder):
    """Runs name their data by relative paths, so work in `folder` to use them."""
    if release != "0.1.0":
        _extract("0.1.0", folder, only=("backbone", "encoder"))
    _extract(release, folder)
    return folder


def _extract(release, folder, only=""):
    with tarfile.open(Path(__file__).with_name(f"{release}.tar.xz")) as archive:
        members = [member for member in archive if member.name.startswith(only)]
        archive.extractall(folder, members, filter="data")
