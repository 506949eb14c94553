"""Scores the seen or the unseen subjects of an evaluation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from deper_jax.data.study.attention import trajectory
from deper_jax.data.study.trial import Trial
from deper_jax.deper.methods import DeperMethod, Method
from deper_jax.deper.predictions import Prediction
from deper_jax.metrics.resampling import Scenes
from deper_jax.metrics.scorer import SCORES, Row, Scorer
from deper_jax.metrics.statistics import Statistics
from deper_jax.metrics.subjects import nearest, subject_f1
from deper_jax.metrics.trajectories import intersection, intersection_chance
from deper_jax.models.deper.model import Encoding
from deper_jax.models.vlm.generation import Reply
from deper_jax.report.contents import ScoredTrial, Subject
from deper_jax.storage.persona import Persona

_OF_THE_ENCODER = ("subject_f1", "subject_f1_chance", "intersection", "intersection_chance")
_KEYS = (*SCORES, "nll", "own_wins", "swap_drop", *_OF_THE_ENCODER, "average_persona")


class GroupScores(NamedTuple):
    """The group's part of metrics.json, and of the report."""

    metrics: dict[str, Any]
    subjects: list[Subject]
    descriptions: list[ScoredTrial]


class Group:
    """The seen or the unseen subjects of an evaluation, with their personas."""

    def __init__(self, name: str, method: Method) -> None:
        self.name, self._method = name, method
        self.personas: dict[str, Persona] = {}
        self._enrolment: dict[str, Sequence[Trial]] = {}

    def add(self, subject: str, trials: Sequence[Trial], persona: Persona) -> None:
        """Adds a subject, with their persona and the trials that it was made from."""
        self.personas[subject], self._enrolment[subject] = persona, trials

    def score(self, predictions: Sequence[Prediction], scorer: Scorer) -> GroupScores:
        """Computes all of the group's scores, with a reason for each that is undefined."""
        if not predictions:
            reasons = dict.fromkeys(_KEYS, f"There are no trials of {self.name} subjects to score.")
            empty = {"intervals": {}, "reasons": reasons, "counts": {"rows": 0}}
            return GroupScores(dict.fromkeys(_KEYS) | empty, [], [])
        rows, trials = [row_of(p) for p in predictions], [p.trial for p in predictions]
        metrics: dict[str, Any] = dict.fromkeys(_KEYS) | scorer.score(rows)
        metrics["counts"]["truncated"] = sum(p.reply.truncated for p in predictions)
        self._add_comparisons(metrics, predictions, scorer)
        encoding = self._method.read(trials) if isinstance(self._method, DeperMethod) else None
        if encoding is None:
            reason = f"The {self._method.config.method} method has no encoder."
            metrics["reasons"] |= dict.fromkeys(_OF_THE_ENCODER, reason)
        else:
            self._add_subject_f1(metrics, rows, encoding)
            self._add_intersection(metrics, rows, trials, encoding)
        descriptions = self._descriptions(predictions, scorer.per_row(rows), encoding)
        return GroupScores(metrics, self._subjects(trials, encoding), descriptions)

    def identify(self, encoding: Encoding) -> list[str]:
        """Predicts who made each trial.

        Seen subjects are told by the classifier, and unseen ones by the nearest support trial.
        """
        assert isinstance(self._method, DeperMethod)
        if self.name == "seen":
            return [self._method.subjects[i] for i in encoding.subject_logits.argmax(-1)]
        support = [trial for trials in self._enrolment.values() for trial in trials]
        known = _embeddings(self._method.read(support))
        return [support[i].subject for i in nearest(_embeddings(encoding), known)]

    def _add_comparisons(
        self, metrics: dict[str, Any], predictions: Sequence[Prediction], scorer: Scorer
    ) -> None:
        if swapped := [_row(p.trial, p.swapped) for p in predictions if p.swapped]:
            details = scorer.swap_details([row_of(p) for p in predictions], swapped)
            metrics["swap_drop"] = details["swap_drop"]
            if details["interval"]:
                metrics["intervals"]["swap_drop"] = details["interval"]
            if details["swap_drop"] is None:
                metrics["reasons"]["swap_drop"] = "Every score is 0 before the swap."
        else:
            reason = (
                "The group has one subject." if self._method.personal else "No persona differs."
            )
            metrics["reasons"] |= dict.fromkeys(("own_wins", "swap_drop"), reason)
        if average := [
            _row(p.trial, p.average, nll=p.average_nll) for p in predictions if p.average
        ]:
            metrics["average_persona"] = scorer.score(average)
        else:
            metrics["reasons"]["average_persona"] = "This method learns no personas to average."

    def _add_subject_f1(self, metrics: dict[str, Any], rows: list[Row], encoding: Encoding) -> None:
        if len(self.personas) < 2:
            metrics["reasons"] |= dict.fromkeys(_OF_THE_ENCODER[:2], "The group has one subject.")
            return
        predicted = self.identify(encoding)
        _add_with_interval(
            metrics, "subject_f1", subject_f1([str(r.subject) for r in rows], predicted), rows
        )
        metrics["subject_f1_chance"] = 1 / len(self.personas)

    def _add_intersection(
        self, metrics: dict[str, Any], rows: list[Row], trials: list[Trial], encoding: Encoding
    ) -> None:
        if encoding.reconstruction is None or not any(trial.has_attention for trial in trials):
            reason = "There are no real and reconstructed trajectories to compare."
            metrics["reasons"] |= dict.fromkeys(_OF_THE_ENCODER[2:], reason)
            return
        true = [trajectory(trial, self._method.config.data.window)[:, :4] for trial in trials]
        paths = encoding.reconstruction.paths()
        _add_with_interval(metrics, "intersection", intersection(true, paths), rows)
        metrics["intersection_chance"] = intersection_chance(true, paths, [t.scene for t in trials])
        if metrics["intersection_chance"] is None:
            metrics["reasons"]["intersection_chance"] = "It needs attention in two scenes."

    def _descriptions(
        self, predictions: Sequence[Prediction], scores: list[dict], encoding: Encoding | None
    ) -> list[ScoredTrial]:
        paths = encoding.reconstruction.paths() if encoding and encoding.reconstruction else None
        return [
            ScoredTrial(
                subject=p.trial.subject,
                group=self.name,
                image=p.trial.image,
                name=p.trial.name,
                reference=p.trial.description,
                prediction=p.reply.text,
                truncated=p.reply.truncated,
                average=p.average.text if p.average else None,
                scores=scores[index] | {"nll": p.nll, "own_wins": p.own_wins},
                trajectory=trajectory(p.trial, self._method.config.data.window),
                reconstructed=paths[index] if paths else None,
            )
            for index, p in enumerate(predictions)
        ]

    def _subjects(self, trials: Sequence[Trial], encoding: Encoding | None) -> list[Subject]:
        who = np.array([trial.subject for trial in trials])
        return [
            Subject(
                name=subject,
                group=self.name,
                enrolled_from=len(persona.examples or self._enrolment[subject]),
                embedding=persona.embedding.mean(axis=0) if len(persona.embedding) else None,
                trial_embeddings=_embeddings(encoding)[who == subject] if encoding else None,
            )
            for subject, persona in self.personas.items()
        ]


def row_of(prediction: Prediction) -> Row:
    """Converts a prediction into the row that the scorer reads."""
    values = {"nll": prediction.nll, "own_wins": prediction.own_wins}
    defined = {name: value for name, value in values.items() if value is not None}
    return _row(prediction.trial, prediction.reply, **defined)


def _row(trial: Trial, reply: Reply, **values: float | None) -> Row:
    return Row(
        image=trial.name,
        prediction=reply.text,
        references=(trial.description,),
        subject=trial.subject,
        scene=trial.scene,
        values=values,
    )


def _embeddings(encoding: Encoding) -> np.ndarray:
    return np.mean(encoding.z_s, axis=1)


def _add_with_interval(
    metrics: dict[str, Any], key: str, statistics: Statistics, rows: Sequence[Row]
) -> None:
    metrics[key], scenes = statistics.total(), Scenes(rows)
    if bounds := scenes.interval(scenes.bootstrap(statistics)):
        metrics["intervals"][key] = bounds
