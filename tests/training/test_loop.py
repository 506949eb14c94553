import asyncio
import dataclasses
import os
import signal
import threading
from pathlib import Path
from unittest import mock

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
from deper_jax.storage.folder import Folder
from deper_jax.storage.log import read_log
from deper_jax.storage.run import Run
from deper_jax.storage.weights import weights_of
from deper_jax.training import loop
from deper_jax.training.mesh import Mesh
from deper_jax.training.stage import Outcome, Stage

X = np.random.default_rng(0).normal(size=(64, 3)).astype("float32")


@dataclasses.dataclass
class Regression(Stage):
    """Learns y = x₀ - x₁, with noise from the key and a carry that feeds back into the loss."""

    size: int = 4
    noise: float = 0.0
    fail_at: int = -1
    poison_at: int = -1
    validation_slope: float | None = None
    name = "s"

    def __post_init__(self):
        self.rates, self.carry = {"kernel": 0.1}, jnp.zeros(())

    def batch(self, index):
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


def fit(folder, stage, **settings):
    """Batches are read only when they are asked for, so that a fault comes at a known step."""
    stage.settings = {"steps": 10, "validate_every": 2} | settings
    model = nnx.Linear(3, 1, kernel_init=nnx.initializers.zeros, rngs=nnx.Rngs(0))
    fields = {"experiment": "toy", "seed": 0, "logging": {"every": settings.get("log_every", 1)}}
    with mock.patch.object(loop, "feed", lambda batch, indices: (batch(i) for i in indices)):
        trained = loop.fit(stage, model, Run(Folder(folder), fields, {"digests": {}}), Mesh())
    return weights_of(trained)


def losses(run):
    return [(entry["step"], entry["loss"]) for entry in read_log(run) if "loss" in entry]


def test_accumulated_steps_are_pytorchs_clipped_adamw_on_the_whole_batch(tmp_path):
    kernel = torch.zeros(3, requires_grad=True)
    optimizer = torch.optim.AdamW([kernel], lr=0.1, weight_decay=0.3)
    for step in range(5):
        x, y = map(torch.tensor, Regression(size=8).batch(step))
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
    with Checkpoints(Folder(tmp_path / "stages/s/checkpoints")) as checkpoints:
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
        x, y = map(torch.tensor, Regression().batch(step))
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
        def batch(self, index):
            if index == 3:
                went_on.set()
            return super().batch(index)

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
        def batch(self, index):
            if index == 2:
                os.kill(os.getpid(), signal.SIGTERM)
            return super().batch(index)

    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(SystemExit) as end:
        fit(tmp_path / "cut", Preempted(noise=0.3))
    assert end.value.code == 143 and signal.getsignal(signal.SIGTERM) == before
    resumed = fit(tmp_path / "cut", Regression(noise=0.3, fail_at=2), steps=steps)
    whole = fit(tmp_path / "whole", Regression(noise=0.3), steps=steps)
    np.testing.assert_array_equal(resumed["kernel"], whole["kernel"])


def test_steps_that_are_not_logged_are_still_checked_for_nan(tmp_path):
    with pytest.raises(DeperError, match="NaN or infinity at step 3"):
        fit(tmp_path, Regression(poison_at=2), validate_every=None, log_every=10)


def test_a_stage_that_validates_only_at_its_end_is_still_saved_on_the_way(tmp_path, monkeypatch):
    monkeypatch.setattr("deper_jax.training.stage._SAVE_EVERY", 4)
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path, Regression(validation_slope=0.5, fail_at=9), validate_every=None)
    kept = fit(tmp_path, Regression(validation_slope=0.5, fail_at=7), validate_every=None)
    assert [entry["step"] for entry in read_log(tmp_path) if "val_loss" in entry] == [10]
    np.testing.assert_array_equal(kept["kernel"], fit(tmp_path / "last", Regression())["kernel"])


def test_a_full_disk_under_the_log_is_one_message(tmp_path):
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")

    class Filling(Regression):
        def batch(self, index):
            (tmp_path / "log.jsonl").unlink()
            (tmp_path / "log.jsonl").symlink_to("/dev/full")
            return super().batch(index)

    with pytest.raises(DeperError, match=r"log\.jsonl could not be written: No space.*Make room"):
        fit(tmp_path, Filling())
