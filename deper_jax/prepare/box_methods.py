"""The ways to give a trial boxes: from its fixations, from its nouns, or from its image alone."""

import abc
import collections
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from deper_jax.data.images import open_image
from deper_jax.data.study.attention import objects_in_order
from deper_jax.data.study.attention_table import MAX_SECONDS
from deper_jax.data.study.trial import Trial
from deper_jax.data.text.nouns import NounFinder
from deper_jax.data.text.pipelines import ENGLISH
from deper_jax.errors import DeperError


class Boxes(NamedTuple):
    """One trial's new boxes, with a label for each where the method has them."""

    rows: np.ndarray  # As in `Trial.boxes`.
    labels: Sequence[str] = ()


class BoxMethod(abc.ABC):
    """A way to find boxes.

    The model's part, `answer`, is slow. It takes and gives JSON values, so that an interrupted job
    can keep what it has found.
    """

    identity: Any  # JSON values that change whenever the model does.

    @abc.abstractmethod
    def question(self, trial: Trial) -> Any:
        """Returns all that the model may know of a trial besides its image, or None to skip it."""

    @abc.abstractmethod
    def answer(self, image: Path, questions: Sequence[Any]) -> list[Any]:
        """Runs the model on one image, and answers each question apart from the others."""

    @abc.abstractmethod
    def boxes(self, trial: Trial, answer: Any) -> Boxes:
        """Turns the model's answer into the trial's boxes."""

    @abc.abstractmethod
    def notes(self) -> list[str]:
        """Returns sentences for the summary, on the boxes that were made so far."""


class FixationBoxes(BoxMethod):
    """Makes boxes from a SAM2 mask at each fixation, followed by non-maximum suppression.

    This is section 6.1 of DEPER's supplement.
    """

    def __init__(self, trials: Sequence[Trial], model: str = "", overlap: float = 0.5) -> None:
        if not any(len(trial.fixations) for trial in trials):
            raise DeperError(
                "SAM2 finds the objects under fixations, and there are none. "
                "To simulate attention from the descriptions, pass --method owlvit."
            )
        from deper_jax.prepare.annotators.segmenter import SAM2, Segmenter

        self._segmenter, self._overlap = Segmenter.load(model or SAM2), overlap
        self._counts = collections.Counter[str]()
        self.identity = self._segmenter.identity

    def question(self, trial: Trial) -> Any:
        return trial.fixations[:, :2].tolist() or None

    def answer(self, image: Path, questions: Sequence[Any]) -> list[Any]:
        found = self._segmenter.boxes_at(open_image(image), np.concatenate(questions))
        ends = np.cumsum([len(points) for points in questions])
        return [part.tolist() for part in np.split(np.column_stack(found), ends[:-1])]

    def boxes(self, trial: Trial, answer: Any) -> Boxes:
        found = np.array(answer)
        rows = objects_in_order(found[:, :4], found[:, 4], trial.fixations[:, 3], self._overlap)
        long = int((rows[:, 4] > MAX_SECONDS).sum())
        self._counts.update(fixations=len(found), boxes=len(rows), long=long)
        return Boxes(rows.clip(max=MAX_SECONDS))

    def notes(self) -> list[str]:
        made = "SAM2 turned {:,} fixations into {:,} boxes."
        notes = [made.format(self._counts["fixations"], self._counts["boxes"])]
        if long := self._counts["long"]:
            notes.append(f"Summed durations cut to {MAX_SECONDS} seconds: {long:,}.")
        return notes


class NounBoxes(BoxMethod):
    """Simulates attention with a grounding model's box for each noun, in the order of the nouns.

    This is section 3 of DEPER's supplement.
    """

    def __init__(
        self,
        trials: Sequence[Trial],
        load: Callable[[], Any],
        threshold: float,
        language: str,
        own_model: bool,
    ) -> None:
        finder, texts = NounFinder(language), [trial.description for trial in trials]
        if not finder.can_read(texts):
            raise DeperError(
                f"The descriptions are not in the language of {finder.name}, so it cannot find "
                "their nouns. Name a spaCy pipeline for theirs, as in --language nl_core_news_sm."
            )
        if not finder.is_english and not own_model:
            raise DeperError(
                "The default grounding models know English only, so they cannot find these nouns. "
                "Give --model one that was trained on the language of the descriptions."
            )
        self._locator, self._threshold = load(), threshold
        self._nouns = finder.nouns(texts)
        self._found, self._missed = 0, collections.Counter[str]()
        self.identity = self._locator.identity

    def question(self, trial: Trial) -> Any:
        return list(dict.fromkeys(self._nouns[trial.description]))

    def answer(self, image: Path, questions: Sequence[Any]) -> list[Any]:
        found = self._locator.locate(open_image(image), questions)
        return [np.column_stack(each).tolist() for each in found]

    def boxes(self, trial: Trial, answer: Any) -> Boxes:
        nouns = self._nouns[trial.description]
        best = dict(zip(self.question(trial), answer, strict=True))
        found = [noun for noun in nouns if best[noun][4] >= self._threshold]
        self._found += len(found)
        self._missed.update(noun for noun in nouns if noun not in found)
        return _without_durations([best[noun][:4] for noun in found], found)

    def notes(self) -> list[str]:
        total = self._found + self._missed.total()
        notes = [f"The attention is simulated: {self._found:,} of {total:,} nouns have a box."]
        if self._missed:
            common = ", ".join(noun[:40] for noun, _ in self._missed.most_common(8))
            notes.append(f"The others scored under {self._threshold:g}, most often: {common}.")
        return notes


class PointerBoxes(BoxMethod):
    """Simulates attention with the gazing pattern that a pointer network predicts for the image."""

    def __init__(self, regions_of: Callable[[Path], Any], identity: Any) -> None:
        """`regions_of` gives an image's regions in order, each with a `box` and a `label`."""
        self._regions_of, self.identity = regions_of, identity

    def question(self, trial: Trial) -> Any:
        return ()

    def answer(self, image: Path, questions: Sequence[Any]) -> list[Any]:
        return [self._regions_of(image)] * len(questions)

    def boxes(self, trial: Trial, answer: Any) -> Boxes:
        return _without_durations([r["box"] for r in answer], [r["label"] for r in answer])

    def notes(self) -> list[str]:
        return ["The attention is simulated from each image alone, so all its viewers share it."]


def owlvit(
    trials: Sequence[Trial], model: str = "", threshold: float = 0.02, language: str = ENGLISH
) -> BoxMethod:
    """Returns the method that finds each noun's box with OWL-ViT."""
    from deper_jax.prepare.annotators.detector import OWLVIT, Detector

    return NounBoxes(
        trials, lambda: Detector.load(model or OWLVIT), threshold, language, bool(model)
    )


def grounding_dino(
    trials: Sequence[Trial], model: str = "", threshold: float = 0.25, language: str = ENGLISH
) -> BoxMethod:
    """Returns the method that finds each noun's box with GroundingDINO."""
    from deper_jax.prepare.annotators.grounder import GROUNDING_DINO, Grounder

    return NounBoxes(
        trials, lambda: Grounder.load(model or GROUNDING_DINO), threshold, language, bool(model)
    )


def _without_durations(corners: Any, labels: Sequence[str]) -> Boxes:
    unknown = np.full(len(labels), np.nan)
    return Boxes(np.column_stack([np.reshape(corners, (-1, 4)), unknown]), labels)
