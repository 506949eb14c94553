"""GroundingDINO: finds the objects that a list of words names, reading words and image together."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
import transformers
from jaxtyping import Float
from PIL import Image

from deper_jax.models.hub import Pretrained
from deper_jax.prepare.annotators.network import Network, corners

GROUNDING_DINO = "IDEA-Research/grounding-dino-tiny"

_SIZE = {"shortest_edge": 800, "longest_edge": 1333}
_TOKENS_PER_LABEL = 16
_NO_DELIMITERS = str.maketrans(".?", "  ")


class Grounder:
    """Locates named objects in a picture, by running GroundingDINO in PyTorch."""

    def __init__(self, files: Pretrained) -> None:
        architecture = transformers.GroundingDinoForObjectDetection
        self._network = Network(files, architecture, ["grounding-dino"])
        self._tokenizer = self._network.tokenizer()

    @classmethod
    def load(cls, name: str | os.PathLike[str] = GROUNDING_DINO) -> Self:
        return cls(Pretrained.find(name))

    @property
    def identity(self) -> list[Any]:
        return self._network.identity

    def locate(
        self, image: Image.Image, lists: Sequence[Sequence[str]]
    ) -> list[tuple[Float[np.ndarray, "labels 4"], Float[np.ndarray, " labels"]]]:
        """For each list, the best box of each of its labels, and its probability.

        A label's box depends on the rest of the prompt, so each list gets a pass of its own.
        """
        network, results = self._network, []
        pixels = network.pixels(image, self._size(image))
        for labels in lists:
            boxes, scores = [], []
            for tokens, spans in self._prompts(labels):
                output = network.model(pixel_values=pixels, input_ids=network.tensor([tokens]))
                candidates = corners(output.pred_boxes[0])
                by_token = output.logits[0].sigmoid().cpu().numpy()
                for span in spans:
                    likelihood = by_token[:, span].mean(axis=1)
                    boxes.append(candidates[likelihood.argmax()])
                    scores.append(likelihood.max())
            results.append((np.reshape(boxes, (-1, 4)), np.array(scores)))
        return results

    def _prompts(self, labels: Sequence[str]) -> Iterator[tuple[list[int], list[slice]]]:
        """The tokens of "dog. cup.", in as many prompts as need be, and where each label lies."""
        tokenizer, room = self._tokenizer, self._network.model.config.max_text_len
        stop = tokenizer.convert_tokens_to_ids(".")
        tokens, spans = [tokenizer.cls_token_id], list[slice]()
        for label in labels:
            word = tokenizer.encode(label.translate(_NO_DELIMITERS), add_special_tokens=False)
            word = word[:_TOKENS_PER_LABEL] or [tokenizer.unk_token_id]
            if len(tokens) + len(word) + 2 > room:
                yield [*tokens, tokenizer.sep_token_id], spans
                tokens, spans = [tokenizer.cls_token_id], []
            spans.append(slice(len(tokens), len(tokens) + len(word)))
            tokens += [*word, stop]
        if spans:
            yield [*tokens, tokenizer.sep_token_id], spans

    def _size(self, image: Image.Image) -> tuple[int, int]:
        """Returns the size at which to read an image.

        It is the model's own sizing, except that a thin strip is stretched to have enough patches.
        """
        size = self._network.files.preprocessing.get("size", _SIZE)
        short, long = size["shortest_edge"], size["longest_edge"]
        scale = min(short / min(image.size), long / max(image.size))
        width, height = (max(round(side * scale), short // 4) for side in image.size)
        return width, height
