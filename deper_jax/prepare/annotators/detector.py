"""OWL-ViT: finds the objects that a list of words names."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import transformers
from jaxtyping import Float, Int
from PIL import Image

from deper_jax.data.study.attention import suppress
from deper_jax.models.hub import Pretrained
from deper_jax.prepare.annotators.network import Network, corners

OWLVIT = "google/owlvit-base-patch32"
THRESHOLD = 0.1

_PROMPT = "a photo of a {}"
_OVERLAP = 0.5
_QUERIES_AT_ONCE = 256


class Detections(NamedTuple):
    """The objects that were found in a picture, the best first.

    Boxes are (x0, y0, x1, y1) in fractions, and labels index the list that was given.
    """

    boxes: Float[np.ndarray, "n 4"]
    labels: Int[np.ndarray, " n"]
    scores: Float[np.ndarray, " n"]


class Detector:
    """An open-vocabulary object detector, which runs OWL-ViT in PyTorch."""

    def __init__(self, files: Pretrained) -> None:
        self._network = Network(files, transformers.OwlViTForObjectDetection, ["owlvit"])
        self._tokenizer = self._network.tokenizer()
        self._queries: dict[str, torch.Tensor] = {}

    @classmethod
    def load(cls, name: str | os.PathLike[str] = OWLVIT) -> Self:
        return cls(Pretrained.find(name))

    @property
    def identity(self) -> list[Any]:
        """All that decides the result, besides the arguments. JSON can hold it."""
        return [*self._network.identity, _PROMPT, _OVERLAP]

    def detect(
        self,
        image: Image.Image,
        labels: Sequence[str],
        *,
        threshold: float = THRESHOLD,
        limit: int = 36,
    ) -> Detections:
        """Finds up to `limit` objects that score `threshold` or more, each with its best label.

        Of two boxes that mostly coincide only the better stays, whatever their labels.
        """
        boxes, scores = self.candidates(image, labels)
        best = scores.max(axis=1, initial=-1)
        rows = np.flatnonzero((best >= threshold) & (boxes[:, 2:] > boxes[:, :2]).all(axis=1))
        rows = rows[np.unique(suppress(boxes[rows], best[rows], _OVERLAP))]
        rows = rows[np.argsort(-best[rows], kind="stable")[:limit]]
        names = np.array([row.argmax() for row in scores[rows]], np.int64)
        return Detections(boxes[rows], names, best[rows])

    def locate(
        self, image: Image.Image, lists: Sequence[Sequence[str]]
    ) -> list[tuple[Float[np.ndarray, "labels 4"], Float[np.ndarray, " labels"]]]:
        """For each list, the best box of each of its labels, and its probability.

        Labels do not affect one another, so one pass serves all lists.
        """
        column = {label: i for i, label in enumerate(sorted(set().union(*lists)))}
        boxes, scores = self.candidates(image, list(column))
        best, likelihood = boxes[scores.argmax(axis=0)], scores.max(axis=0)
        columns = ([column[label] for label in labels] for labels in lists)
        return [(best[chosen], likelihood[chosen]) for chosen in columns]

    def candidates(
        self, image: Image.Image, labels: Sequence[str]
    ) -> tuple[Float[np.ndarray, "patches 4"], Float[np.ndarray, "patches labels"]]:
        """The box of every patch, and the probability that it shows each label."""
        model = self._network.model
        side = model.config.vision_config.image_size
        grid, _ = model.image_embedder(self._network.pixels(image, (side, side)))
        patches = grid.flatten(1, 2)
        logits, _ = model.class_predictor(patches, self._embed(labels)[None])
        return corners(model.box_predictor(patches, grid)[0]), logits[0].sigmoid().cpu().numpy()

    def _embed(self, labels: Sequence[str]) -> Float[torch.Tensor, "labels width"]:
        """Returns the labels' text embeddings.

        Each label passes through the text tower once in the detector's life.
        """
        towers, device = self._network.model.owlvit, self._network.device
        new = sorted(set(labels) - self._queries.keys())
        for start in range(0, len(new), _QUERIES_AT_ONCE):
            batch = new[start : start + _QUERIES_AT_ONCE]
            tokens = self._tokenizer(
                [_PROMPT.format(label) for label in batch],
                padding=True,
                truncation=True,
                max_length=towers.config.text_config.max_position_embeddings,
                return_tensors="pt",
            ).to(device)
            pooled = towers.text_model(tokens.input_ids, tokens.attention_mask).pooler_output
            self._queries.update(zip(batch, towers.text_projection(pooled), strict=True))
        if not labels:
            return torch.zeros((0, towers.config.projection_dim), device=device)
        return torch.stack([self._queries[label] for label in labels])
