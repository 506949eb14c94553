"""Turns trials into the arrays that DEPER's encoder reads."""

import abc
import collections
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float

from deper_jax.data.files import digest
from deper_jax.data.images import Picture
from deper_jax.data.study import habits
from deper_jax.data.study.attention import trajectory, with_noise
from deper_jax.data.study.trial import Trial
from deper_jax.models.deper.habits import HabitEncoder, Habits
from deper_jax.models.deper.inputs import Trials
from deper_jax.models.deper.model import Deper, Encoding

_READ_TOGETHER = 8
_FITTED_ON = 6000  # The time to fit the habits is cubic in the number of trials.


class EncoderInputs(abc.ABC):
    """Reads a trial's gaze and picture. A subclass with a `vocabulary` reads its words too."""

    config: Any

    @property
    def vocabulary(self) -> Any:
        """The frozen embeddings of the ids that `words` gives."""
        return None

    def words(self, trial: Trial) -> list[int]:
        return []

    @abc.abstractmethod
    def patches(self, picture: Picture) -> Float[np.ndarray, "rows columns width"]:
        """The picture's features from the frozen image encoder."""

    def trajectory(self, trial: Trial) -> Float[np.ndarray, "boxes 5"]:
        """All of the trial's boxes, as the encoder gets them."""
        return trajectory(self.as_read(trial), self.config.data.window)

    def for_encoder(self, trials: Sequence[Trial]) -> Trials:
        """Pads the trials' patches, words and boxes into one batch."""
        model = self.config.model
        most_words = model.max_words if self.vocabulary is not None else 0
        words = np.full((len(trials), most_words), -1, np.int32)
        boxes = np.zeros((len(trials), model.max_boxes, 5), np.float32)
        box_mask = np.zeros((len(trials), model.max_boxes), bool)
        for row, trial in enumerate(trials):
            ids, path = self.words(trial)[:most_words], self.trajectory(trial)[: model.max_boxes]
            words[row, : len(ids)] = ids
            boxes[row, : len(path)] = path
            box_mask[row, : len(path)] = True
        return Trials(
            patches=np.stack([self.patches(trial.image) for trial in trials]),
            words=words.clip(0),
            word_mask=words >= 0,
            boxes=boxes[..., :4],
            durations=np.nan_to_num(boxes[..., 4], nan=-1),
            box_mask=box_mask,
            habits=self._habits(trials) if self.config.habits.enabled else None,
        )

    def read(self, deper: Deper, trials: Sequence[Trial]) -> Encoding:
        """Encodes each trial by itself, and returns the results as NumPy arrays."""
        padded, parts = [*trials, *[trials[0]] * (-len(trials) % _READ_TOGETHER)], []
        for start in range(0, len(padded), _READ_TOGETHER):
            batch = self.for_encoder(padded[start : start + _READ_TOGETHER])
            parts.append(jax.device_get(_read(deper, batch, self.vocabulary)))
        return jax.tree.map(lambda *arrays: np.concatenate(arrays)[: len(trials)], *parts)

    def habit_encoder(self) -> HabitEncoder | None:
        """A new one, if the config has habits."""
        if not self.config.habits.enabled:
            return None
        buckets = 0 if self.vocabulary is None else habits.BUCKETS
        return HabitEncoder(habits.MEASURES, buckets, self.config.model.width)

    def fit_habits(self, deper: Deper, trials: Sequence[Trial], subjects: Sequence[str]) -> None:
        """Fits any habit encoder of `deper` to the training trials among `trials`."""
        if deper.habits is None:
            return
        own = collections.defaultdict(list)
        for trial in sorted(trials, key=lambda trial: digest(trial.name)):
            if trial.split == "train":
                own[trial.subject].append(trial)
        each = max(2, _FITTED_ON // len(subjects))
        pairs = [(t, label) for label, who in enumerate(subjects) for t in own[who][:each]]
        chosen, labels = zip(*pairs, strict=True)
        describes = deper.adapter is not None
        deper.habits.fit(self._habits(chosen), np.array(labels), deper.classifier, whiten=describes)

    def _habits(self, trials: Sequence[Trial]) -> Habits:
        """What an ablation keeps from the encoder is unknown here too."""
        model, reads_text = self.config.model, self.vocabulary is not None
        trials = list(map(self.as_read, trials))
        measures = np.stack([habits.measures(trial) for trial in trials])
        if not (model.attention and model.duration_and_order):
            measures[:, habits.PLACES if model.attention else 0 : habits.GAZE] = np.nan
        if not reads_text:
            measures[:, habits.GAZE :] = np.nan
            return Habits(measures, np.zeros((len(trials), 0), np.float32))
        return Habits(measures, np.stack([habits.ngrams(trial.description) for trial in trials]))

    def as_read(self, trial: Trial) -> Trial:
        """The trial as the encoder gets it, with any noise that the config asks for."""
        data = self.config.data
        if not (data.drop or data.offset):
            return trial
        seed = int(digest(self.config.seed, trial.subject, trial.name), 16)
        return with_noise(trial, data.drop, data.offset, np.random.default_rng(seed))


@jax.jit
def _read(deper: Deper, trials: Trials, vocabulary: Any) -> Encoding:
    return deper(trials, None if vocabulary is None else vocabulary.embedding[...])
