"""What a section of the results page is made of."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.sweep.jobs import Job

SEEDS = (0, 1, 2)


class Places(NamedTuple):
    data: Path
    work: Path


class Part(NamedTuple):
    """`tables` is called once all of `jobs` have finished."""

    jobs: Sequence[Job]
    tables: Callable[[], list[str]]
