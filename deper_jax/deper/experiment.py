"""DEPER and its baselines as an experiment: a study, a method, and the scores of its people."""

import logging
import math
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from flax import nnx

from deper_jax.data.files import digest
from deper_jax.deper import stand_ins
from deper_jax.deper.enrolment import average_embedding
from deper_jax.deper.evaluation import Evaluation
from deper_jax.deper.frozen import FrozenModels
from deper_jax.deper.inputs import SUBJECT, TrialInputs
from deper_jax.deper.methods import METHODS, DeperMethod, Method
from deper_jax.deper.study_experiment import StudyExperiment
from deper_jax.deper.trained import TrainedModel
from deper_jax.errors import DeperError, unknown
from deper_jax.experiment import HeldOut, Scores, warn_of_missing_tools
from deper_jax.storage.run import Run, SavedModel
from deper_jax.storage.weights import weights_digest, weights_of
from deper_jax.training.stage import Stage

log = logging.getLogger(__name__)


class DeperExperiment(StudyExperiment[Evaluation]):
    """Trains and evaluates DEPER, or one of its baselines, on a study. `method` holds the model."""

    method: Method
    _trained: TrainedModel
    subject_axes: ClassVar = {"deper.classifier.kernel": 1, "deper.classifier.bias": 0, "own": 0}

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.study.require_descriptions("DEPER")

    @staticmethod
    def check(config: Any) -> None:
        if config.method not in METHODS:
            raise unknown("method", config.method, METHODS)
        if config.model.width % math.lcm(4, config.model.heads):
            raise DeperError("model.width must be a multiple of 4 and of model.heads.")
        if config.prompt.user.count(SUBJECT) != 1:
            raise DeperError(f"prompt.user must hold {SUBJECT} once, where the subject token goes.")
        if not config.prompt.word.strip():
            raise DeperError("prompt.word is empty. The subject token starts as this word.")
        stages = [stage.name for stage in METHODS[config.method].stages]
        if config.stop_after and config.stop_after not in stages:
            raise unknown(f"stage of {config.method} in stop_after:", config.stop_after, stages)

    def set_up(self, earlier: Run | None) -> None:
        config, subjects = self.config, self.split_for_training(earlier)
        if METHODS[config.method].stages and not subjects:
            raise DeperError(f"{self.study.path} has no training trials. Mark some rows as train.")
        warn_of_missing_tools(config.evaluation.language)

        frozen = FrozenModels.load(config, earlier, config.cache.disk_gb, all_hosts=True)
        self.method = METHODS[config.method](TrialInputs(config, frozen), subjects)
        self.model = self.method.model
        models = {"backbone": frozen.backbone.pretrained}
        if isinstance(self.method, DeperMethod):
            if not config.data.manner_only:
                models["encoder"] = frozen.encoder.pretrained
            self.method.inputs.fit_habits(self.model.deper, self.trials, subjects)
        cuts = self.method.inputs.count_cuts(self.trials, self.method.limits)
        self.record = self.record_of(subjects, **models) | {"cuts": cuts}

    def stages(self) -> list[Stage]:
        method = self.method
        return [stage(method.inputs, self.trials, method.subjects) for stage in method.stages]

    def finish(self, model: nnx.Module, run: Run) -> SavedModel:
        """Returns the trained weights and the average persona, as the run stores them.

        The model's id is a digest of all that gives a persona its meaning.
        """
        self.model = self.method.model = model
        weights = {name: np.asarray(weight) for name, weight in weights_of(model).items()}
        made_of = (
            self.config.method,
            run.record["digests"],
            run.fields["prompt"],
            run.fields["model"],
        )
        model_id = digest(weights_digest(weights), *made_of)[:12]
        saved = SavedModel(model_id, weights, average_embedding(self.method, self.trials))
        self._trained = TrainedModel.of(run, saved, self.method.inputs.frozen)
        return saved

    def restore(self, run: Run, held_out: HeldOut) -> None:
        config, saved = self.config, run.model()
        self.split_for_scoring(run, held_out)
        frozen = FrozenModels.load(config, run, config.cache.disk_gb, all_hosts=True)
        self._trained = TrainedModel.of(run, saved, frozen)
        self.method = self._trained.method
        self.method.inputs.count_cuts(self.trials, self.method.limits)

    def predict(self, run: Run, held_out: HeldOut) -> Evaluation:
        tested = self.tested(run, held_out.split)
        return Evaluation(self._trained, self.trials, held_out, tested, self.study)

    def lines(self, predictions: Evaluation) -> Iterator[dict[str, Any]]:
        for prediction in predictions.made:
            trial = prediction.trial
            yield {
                "image": trial.name,
                "subject": trial.subject,
                "group": predictions.group_of[trial.subject].name,
                "prediction": prediction.reply.text,
                "reference": trial.description,
                "scene": trial.scene,
                "nll": prediction.nll,
                "own_wins": prediction.own_wins,
                "truncated": prediction.reply.truncated,
            }

    def score(self, predictions: Evaluation) -> Scores:
        return predictions.score()

    stand_in = staticmethod(stand_ins.stand_in)
