"""A whole experiment, which fits a line to points. docs/architecture.md walks through it."""

import jax.numpy as jnp
import numpy as np
from flax import nnx
from ml_collections import ConfigDict

from deper_jax.data.files import digest
from deper_jax.experiment import Experiment, Scores
from deper_jax.training.stage import Outcome, Stage


def get_config():
    return ConfigDict(
        {"name": "line", "experiment": "line", "seed": 0, "start_from": "", "stop_after": ""}
        | {"data": {"path": ""}, "stages": {"fit": {"steps": 60, "rate": 0.2, "final_rate": 0.01}}}
        | {"logging": {"every": 10}, "mesh": {"data": -1, "fsdp": 1, "tensor": 1, "remat": "auto"}}
    )


class FitStage(Stage):
    name = "fit"

    def __init__(self, settings, points):
        self.settings, self.points = settings, points
        self.rates = {"kernel": settings.rate, "bias": settings.rate}

    def batch(self, index):
        return np.random.default_rng(index).choice(self.points, 16)

    def loss(self, model, carry, frozen, batch, key):
        return Outcome(jnp.mean((model(batch[:, :1]) - batch[:, 1:]) ** 2), {}, jnp.int32(16))


class LineExperiment(Experiment):
    def __init__(self, config):
        super().__init__(config)
        points = np.loadtxt(config.data.path, np.float32)
        self.training, self.test, self.digest = points[5:], points[:5], digest(points.tolist())

    def set_up(self, earlier):
        self.model = nnx.Linear(1, 1, rngs=nnx.Rngs(self.config.seed))

    def stages(self):
        return [FitStage(self.config.stages.fit, self.training)]

    def predict(self, run, held_out):
        return np.asarray(self.model(self.test[:, :1]))[:, 0]

    def lines(self, predictions):
        return [{"prediction": y} for y in predictions.tolist()]

    def score(self, predictions):
        return Scores({"test": {"error": float(np.abs(predictions - self.test[:, 1]).mean())}})
