"""The training log, as JSON lines and as TensorBoard events."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

from deper_jax.data.files import write_atomically
from deper_jax.storage import hosts


class Log:
    """A context manager for one stage, which forgets what the stage logged after step `start`.

    On all hosts but one, it writes nothing.
    """

    def __init__(self, run: Path, stage: str, start: int) -> None:
        self._path, self._stage = run / "log.jsonl", stage
        self._events: Any = None
        self.seconds = self._open(run, stage, start)

    @hosts.once
    def _open(self, run: Path, stage: str, start: int) -> float:
        from tensorboardX import SummaryWriter

        kept = [e for e in read_log(run) if e["stage"] != stage or e["step"] <= start]
        write_atomically(self._path, "".join(json.dumps(entry) + "\n" for entry in kept))
        self._events = SummaryWriter(str(run / "tensorboard" / stage), purge_step=start + 1)
        return max((e.get("seconds", 0) for e in kept if e["stage"] == stage), default=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._events:
            self._events.close()

    def write(self, step: int, values: Mapping[str, float]) -> None:
        if not self._events or not values:
            return
        with self._path.open("a") as file:
            file.write(json.dumps({"stage": self._stage, "step": step, **values}) + "\n")
        for name, value in values.items():
            self._events.add_scalar(name, float(value), step)


def read_log(run: Path) -> Iterator[dict[str, Any]]:
    path = run / "log.jsonl"
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError):  # A kill cuts the last line; its step is redone.
            yield json.loads(line)
