import asyncio
import dataclasses
import os
import signal
import threading
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from flax import nnx
from orbax.checkpoint.type_handlers import ArrayHandler, NumpyHandler
from tensorboardX.proto.event_pb2 import Event

from deper_jax.errors import DeperError
from deper_jax.storage.checkpoints import Checkpoints
from deper_jax.training.log import read_log
from deper_jax.training.loop import Trainer
from deper_jax.training.mesh import Mesh
from deper_jax.training.stage import Outcome, Schedule

X = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")


@dataclasses.dataclass
class Regression:
    """Learns y = x₀ - x₁, with noise from the key and a carry that feeds back into the loss."""

    size: int = 4
    noise: float = 0.0
    fail_at: int = -1
    poison_at: int = -1
    validation_slope: float | None = None
    frozen = None
    monitor = "loss"
    batches_per_epoch = 1.0

    def __post_init__(self):
        self.rates, self.carry = {"kernel": 0.1}, jnp.zeros(())

    def batch(self, index, rows):
        if index == self.fail_at:
            raise KeyboardInterrupt
        x = X[index * self.size : (index + 1) * self.size]
        return x, (x[:, 0] - x[:, 1]) * (np.nan if index == self.poison_at else 1)

    def validation(self):
        if self.validation_slope is not None:
            yield X, self.validation_slope * (X[:, 0] - X[:, 1])

    def loss(self, model, carry, frozen, batch, key):
        x, y = batch
        carry += 0 if key is None else self.noise * jax.random.normal(key)
        return Outcome(jnp.mean((model(x)[:, 0] + carry - y) ** 2), {}, jnp.int32(len(x)), carry)


def fit(run, task, **stage):
    def feed(task, indices):
        return (task.batch(index, []) for index in indices)

    model = nnx.Linear(3, 1, kernel_init=nnx.initializers.zeros, rngs=nnx.Rngs(0))
    trainer = Trainer(run=run, feed=feed, mesh=Mesh(), seed=0, log_every=1)
    return trainer.fit(
        task, model, Schedule(**{"name": "s", "steps": 10, "validate_every": 2} | stage)
    )


def losses(run):
    return [(entry["step"], entry["loss"]) for entry in read_log(run) if "loss" in entry]


def test_accumulated_steps_are_pytorchs_clipped_adamw_on_the_whole_batch(tmp_path):
    kernel = torch.zeros(3, requires_grad=True)
    optimizer = torch.optim.AdamW([kernel], lr=0.1, weight_decay=0.3)
    for step in range(5):
        x, y = map(torch.tensor, Regression(size=8).batch(step, []))
        optimizer.zero_grad()
        ((x @ kernel - y) ** 2).mean().backward()
        torch.nn.utils.clip_grad_norm_([kernel], 1.0)
        optimizer.step()
    weights = fit(tmp_path, Regression(), steps=5, accumulate=2, weight_decay=0.3)
    np.testing.assert_allclose(weights["kernel"][:, 0], kernel.detach(), atol=1e-5)
    assert weights["bias"] == 0


def test_an_interrupted_stage_ends_as_one_left_alone(tmp_path):
    stage = {"accumulate": 2, "steps": 8, "warmup": 2, "final_rate": 0.1}
    whole = fit(tmp_path / "whole", Regression(noise=0.3), **stage)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "cut", Regression(noise=0.3, fail_at=11), **stage)
    with (tmp_path / "cut/log.jsonl").open("a") as log:
        log.write('{"stage": "s", "st')
    resumed = fit(tmp_path / "cut", Regression(noise=0.3, fail_at=0), **stage)
    np.testing.assert_array_equal(resumed["kernel"], whole["kernel"])
    assert losses(tmp_path / "cut") == losses(tmp_path / "whole")


def test_the_weights_that_validate_best_are_kept(tmp_path):
    kept = fit(tmp_path / "long", Regression(validation_slope=0.5))
    scores = {e["val_loss"]: e["step"] for e in read_log(tmp_path / "long") if "val_loss" in e}
    best = scores[min(scores)]
    assert 2 < best < 10
    at_best = fit(tmp_path / "short", Regression(), steps=best)
    np.testing.assert_array_equal(kept["kernel"], at_best["kernel"])


def test_nan_stops_the_stage_and_is_not_saved(tmp_path):
    with pytest.raises(DeperError, match="NaN or infinity at step 6"):
        fit(tmp_path, Regression(poison_at=5))
    with Checkpoints(tmp_path / "stages/s/checkpoints") as checkpoints:
        assert checkpoints.latest_step == 4
    assert np.isfinite(fit(tmp_path, Regression())["kernel"]).all()


def test_a_save_that_fails_half_way_leaves_the_checkpoint_before(tmp_path, monkeypatch):
    whole = fit(tmp_path / "whole", Regression())
    fit(tmp_path / "cut", Regression(), steps=4)
    serialize = NumpyHandler.serialize

    async def full_disk(handler, values, infos, args):
        half = len(values) // 2
        for write in await serialize(handler, values[:half], infos[:half], args[:half]):
            write.result()
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(NumpyHandler, "serialize", full_disk)
        patch.setattr(ArrayHandler, "serialize", None)  # A second writer would outlive the save.
        with pytest.raises(DeperError, match=r"Step 6 could not be saved.*No space"):
            fit(tmp_path / "cut", Regression())
    folder = tmp_path / "cut/stages/s/checkpoints"
    assert list(folder.glob("6*/**/manifest.ocdbt"))
    resumed = fit(tmp_path / "cut", Regression(fail_at=0))
    np.testing.assert_array_equal(resumed["kernel"], whole["kernel"])
    assert [step.name for step in folder.iterdir()] == ["10"]


def test_tensorboard_gets_the_logged_losses(tmp_path):
    fit(tmp_path, Regression(), steps=2)
    (file,) = (tmp_path / "tensorboard/s").iterdir()
    data, found = file.read_bytes(), []
    while data:
        length = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
        found += [(event.step, v.simple_value) for v in event.summary.value if v.tag == "loss"]
    np.testing.assert_allclose(found, losses(tmp_path), rtol=1e-6)


def test_it_trains_inside_a_running_event_loop_with_a_relative_path(tmp_path, monkeypatch):
    async def as_in_a_notebook():
        fit(Path("run"), Regression(), steps=2)
        return fit(Path("run"), Regression(fail_at=0), steps=4)

    monkeypatch.chdir(tmp_path)
    assert asyncio.run(as_in_a_notebook())["kernel"][0, 0] > 0


def test_step_decay_momentum_and_clipped_values_are_pytorchs(tmp_path):
    kernel = torch.zeros(3, requires_grad=True)
    optimizer = torch.optim.Adam([kernel], lr=0.1, betas=(0.8, 0.999))
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.5)
    for step in range(8):
        x, y = map(torch.tensor, Regression().batch(step, []))
        optimizer.zero_grad()
        ((x @ kernel - y) ** 2).mean().backward()
        torch.nn.utils.clip_grad_value_([kernel], 0.4)
        optimizer.step()
        schedule.step()
    stage = {"momentum": 0.8, "decay": 0.5, "decay_every": 3, "clip": 0, "clip_value": 0.4}
    weights = fit(tmp_path, Regression(), steps=8, **stage)
    np.testing.assert_allclose(weights["kernel"][:, 0], kernel.detach(), atol=1e-5)


class Downhill(Regression):
    """Adam moves the weight by the rate at each step, and validation is best after the third."""

    monitor = "-closeness"

    def loss(self, model, carry, frozen, batch, key):
        weight = model.kernel[0, 0]
        return Outcome(-weight, {"closeness": -abs(weight - 0.3)}, jnp.int32(1), carry)


def test_a_plateau_halves_the_rate_also_across_a_resume(tmp_path):
    stage = {"steps": 9, "validate_every": 1, "plateau": 2}
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path, Downhill(validation_slope=1, fail_at=6), **stage)
    kept = fit(tmp_path, Downhill(validation_slope=1), **stage)
    moves = np.diff([0] + [-e["val_loss"] for e in read_log(tmp_path) if "val_loss" in e])
    np.testing.assert_allclose(moves, [0.1] * 5 + [0.05] * 2 + [0.025] * 2, atol=1e-5)
    assert kept["kernel"][0, 0] == pytest.approx(0.3, abs=1e-5)


def test_training_goes_on_while_a_checkpoint_is_written(tmp_path, monkeypatch):
    went_on, write, seen = threading.Event(), Checkpoints._write, []

    class Watched(Regression):
        def batch(self, index, rows):
            if index == 3:
                went_on.set()
            return super().batch(index, rows)

    def late(*arguments):
        seen.append(went_on.wait(60))
        write(*arguments)

    whole = fit(tmp_path / "whole", Regression(), steps=4)
    monkeypatch.setattr(Checkpoints, "_write", late)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "cut", Watched(fail_at=3), steps=4)
    resumed = fit(tmp_path / "cut", Regression(fail_at=1), steps=4)
    assert seen == [True, True]
    np.testing.assert_array_equal(resumed["kernel"], whole["kernel"])


@pytest.mark.parametrize("steps", [3, 10])
def test_sigterm_saves_the_step_that_it_came_in(tmp_path, steps):
    class Preempted(Regression):
        def batch(self, index, rows):
            if index == 2:
                os.kill(os.getpid(), signal.SIGTERM)
            return super().batch(index, rows)

    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as end:
        fit(tmp_path / "cut", Preempted(noise=0.3))
    assert end.value.code == 143 and signal.getsignal(signal.SIGTERM) == before
    resumed = fit(tmp_path / "cut", Regression(noise=0.3, fail_at=2), steps=steps)
    whole = fit(tmp_path / "whole", Regression(noise=0.3), steps=steps)
    np.testing.assert_array_equal(resumed["kernel"], whole["kernel"])
