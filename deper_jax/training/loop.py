"""The one training loop. It resumes by itself, and knows no particular task."""

import contextlib
import dataclasses
import logging
import math
import time
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from flax import nnx
from tqdm.auto import tqdm

from deper_jax.errors import DeperError
from deper_jax.storage import hosts
from deper_jax.storage.checkpoints import Checkpoints
from deper_jax.storage.weights import Weights, weights_of
from deper_jax.training.log import Log
from deper_jax.training.mesh import Mesh
from deper_jax.training.preemption import STATUS, notice
from deper_jax.training.speed import Meter
from deper_jax.training.stage import Schedule, Stage
from deper_jax.training.step import State, Steps

log = logging.getLogger(__name__)

# Gives a task's batches for a range of batch numbers.
Feed = Callable[[Stage, range], Generator[Any, None, None]]


class _Best(NamedTuple):
    """`halvings` of the rate came before `step`. They are kept only where a stage has plateaus."""

    weights: Weights
    score: Any
    step: Any
    halvings: Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class Trainer:
    """Logs every `log_every` steps, and saves each time that it validates.

    On SIGTERM it finishes its step, saves that, and raises SystemExit.
    """

    run: Path
    feed: Feed
    mesh: Mesh
    seed: int
    log_every: int = 10

    def fit(self, task: Stage, model: nnx.Module, stage: Schedule) -> Weights:
        """All of the model's weights at the best validation, or at the end if there is none."""
        steps = Steps(task, model, stage, self.seed, self.mesh)
        state = steps.first_state()
        best = self._best(state, math.inf, 0, 0 if stage.plateau else None)
        folder = self.run / "stages" / stage.name / "checkpoints"
        with notice() as stop_asked, Checkpoints(folder) as checkpoints:
            if start := checkpoints.latest_step:
                state, best = checkpoints.restore((state, best))
                state = steps.place(state)
                log.info("The %s stage goes on from step %d of %d.", stage.name, start, stage.steps)
            if start < stage.steps:
                best = self._train(task, stage, steps, checkpoints, state, best, stop_asked)
            else:  # SIGTERM may have saved this step without validating it.
                best = self._validate(task, stage, steps, state, best, start)[0]
        if math.isfinite(best.score):
            log.info("The %s stage keeps step %d, its best in validation.", stage.name, best.step)
        return jax.device_get(weights_of(model) | best.weights)

    def _train(
        self,
        task: Stage,
        stage: Schedule,
        steps: Steps,
        checkpoints: Checkpoints,
        state: State,
        best: _Best,
        stop_asked: Callable[[], bool],
    ) -> _Best:
        start, repeats = checkpoints.latest_step, stage.accumulate
        indices = range(start * repeats, stage.steps * repeats)
        quiet = not hosts.is_writer()
        with (
            Log(self.run, stage.name, start) as record,
            contextlib.closing(self.feed(task, indices)) as batches,
            tqdm(
                desc=stage.name, initial=start, total=stage.steps, mininterval=1, disable=quiet
            ) as bar,
        ):
            began, meter = time.monotonic() - record.seconds, Meter(self.mesh.size)
            for step in range(start + 1, stage.steps + 1):
                parts, rate_scale = [], 0.5 ** (_halvings(stage, best, step - 1) or 0)
                for index in range((step - 1) * repeats, step * repeats):
                    with meter.timing("input"), hosts.together():
                        batch = next(batches)
                    with meter.timing("step"):
                        state, terms = steps.train(state, batch, index, rate_scale)
                    meter.count(terms.pop("examples"), terms.pop("flops"))
                    parts.append(_finite(terms, stage, step))
                terms = {name: sum(part[name] for part in parts) / repeats for name in terms}
                bar.set_postfix(loss=f"{terms['loss']:.3f}", refresh=False)
                bar.update()
                if step % self.log_every == 0 or step in (1, stage.steps):
                    seconds = round(time.monotonic() - began, 2)
                    record.write(step, {"seconds": seconds, **terms, **meter.read()})
                if validates := step % stage.validate_every == 0 or step == stage.steps:
                    best, values = self._validate(task, stage, steps, state, best, step)
                    record.write(step, values)
                if (stops := stop_asked()) or validates:
                    checkpoints.save(step, (self.mesh.whole(state), best))
                if stops:
                    checkpoints.wait()
                    log.warning("Saved step %d on SIGTERM. The same command goes on from it.", step)
                    raise SystemExit(STATUS)
        return best

    def _validate(
        self, task: Stage, stage: Schedule, steps: Steps, state: State, best: _Best, step: int
    ) -> tuple[_Best, dict[str, float]]:
        """The best so far, and what to log."""
        halvings = _halvings(stage, best, step - 1)
        if not (measured := _finite(steps.validate(state), stage, step)):
            return self._best(state, math.inf, step, halvings), {}
        sign = -1 if task.monitor.startswith("-") else 1
        score = sign * measured[task.monitor.removeprefix("-")]
        if better := score <= float(best.score):
            best = self._best(state, score, step, halvings)
        return best, {f"val_{name}": value for name, value in measured.items()} | {"best": better}

    def _best(self, state: State, score: float, step: int, halvings: int | None) -> _Best:
        counts = jax.tree.map(lambda count: np.array(count, np.int32), (step, halvings))
        weights = jax.device_get(self.mesh.whole(state.weights))
        return _Best(weights, np.array(score, np.float32), *counts)


def _halvings(stage: Schedule, best: _Best, steps_done: int) -> int | None:
    if not stage.plateau:
        return None
    stale = max(0, steps_done - int(best.step)) // stage.validate_every
    return int(best.halvings) + stale // stage.plateau


def _finite(terms: Mapping[str, float], stage: Schedule, step: int) -> Mapping[str, float]:
    if broken := [name for name, value in terms.items() if not math.isfinite(value)]:
        raise DeperError(
            f"The {stage.name} stage met NaN or infinity at step {step}, in {', '.join(broken)}, "
            "and stopped without saving it. Try a lower learning rate in another workdir."
        )
    return terms
