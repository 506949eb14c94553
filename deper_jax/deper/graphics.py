"""Tells charts, screenshots, documents and logos from photographs, and reads their titles.

A model that was taught to describe photographs would invent a scene for them.
"""

import re
import threading
from typing import NamedTuple

import numpy as np
from PIL import Image

from deper_jax.models.vlm.generation import Request, TextGenerator
from deper_jax.models.vlm.vision import ImageTokens

# What we call each kind, and the words with which a backbone may go on from `_ANSWER` for it.
_KINDS = {
    "bar chart": ("bar",),
    "line chart": ("line graph", "line chart"),
    "pie chart": ("pie chart",),
    "chart": ("chart", "graph", "scatter"),
    "table": ("table",),
    "diagram": ("diagram", "flowchart"),
    "screenshot": ("screenshot",),
    "document": ("document", "text", "scanned"),
    "slide": ("slide",),
    "logo": ("logo",),
}
_VERBS = {"screenshot": "with the text", "logo": "that reads", "document": "headed"}
_QUESTION, _ANSWER = "Describe this image in detail.", "The image is a"
_TITLE = "What is the title or main heading in this image? Answer with the text only."

# These were chosen with SmolVLM-500M, on other pictures than docs/reference/results.md scores.
_FLAT = 0.2  # The share of a graphic's pixels, at the least, that are like their neighbours.
_LIKELY = 0.08  # The probability of all kinds together, which is under 0.01 for photographs.
_SURE, _FAIRLY_SURE, _UNSURE = 0.8, 0.6, 0.3  # That of a title's least likely token.
_TITLE_TOKENS, _MAGNIFIED = 32, 1024
# Pictures are read in threads, and devices would hang on programs that reach them in two orders.
_one_at_a_time = threading.Lock()


class _Reading(NamedTuple):
    text: str
    certainty: float


def describe_graphic(
    generator: TextGenerator, image: Image.Image, tokens: ImageTokens
) -> list[str]:
    """Returns 'a pie chart labelled "Pets"' and then "a pie chart", or nothing for a photograph."""
    if flatness(image) < _FLAT:
        return []
    with _one_at_a_time:
        if not (kind := _kind_of(generator, tokens)):
            return []
        title = _title_of(generator, image, tokens)
    return [f'a {kind} {_VERBS.get(kind, "labelled")} "{title}"'] * bool(title) + [f"a {kind}"]


def flatness(image: Image.Image) -> float:
    """The share of pixels with the shade of their neighbours, once noise is averaged out."""
    shades = np.asarray(image.resize((384, 288), reducing_gap=2).convert("L"), int)
    down, across = np.diff(shades, axis=0)[:, 1:], np.diff(shades, axis=1)[1:]
    return float(np.mean(np.maximum(abs(down), abs(across)) <= 1))


def _kind_of(generator: TextGenerator, tokens: ImageTokens) -> str:
    backbone = generator.backbone
    names = [(kind, name) for kind in _KINDS for name in _KINDS[kind]]
    replies = [backbone.chat.encode(f" {name}") for _, name in names]
    request = Request.plain(backbone, [tokens, _QUESTION], _ANSWER)
    losses = generator.losses([request] * len(replies), replies)
    chances = dict.fromkeys(_KINDS, 0.0)
    for (kind, _), reply, loss in zip(names, replies, losses, strict=True):
        chances[kind] += np.exp(-loss * len(reply))
    if sum(chances.values()) < _LIKELY:
        return ""
    kind = max(chances, key=chances.__getitem__)
    charts = sum(chance for each, chance in chances.items() if each.endswith("chart"))
    return "chart" if kind.endswith("chart") and chances[kind] < 2 / 3 * charts else kind


def _title_of(generator: TextGenerator, image: Image.Image, tokens: ImageTokens) -> str:
    """A title that is in doubt is read again, magnified. If it stays in doubt, it is left out."""
    first = _read(generator, tokens)
    if first.certainty >= _SURE:
        return first.text
    second = _read(generator, generator.backbone.vision.magnified(_MAGNIFIED)(image))
    agree = first.text.casefold() == second.text.casefold()
    return second.text if second.certainty >= (_UNSURE if agree else _FAIRLY_SURE) else ""


def _read(generator: TextGenerator, tokens: ImageTokens) -> _Reading:
    request = Request.plain(generator.backbone, [tokens, _TITLE])._replace(variant=0)
    (reply,) = generator.generate([request], _TITLE_TOKENS)
    text = " ".join(reply.text.replace('"', "").split()).removesuffix(".")
    if reply.truncated or not re.search(r"[^\W\d]", text):
        return _Reading("", 0.0)
    chances = reply.log_probabilities[: -1 if reply.text.endswith(".") else None]
    return _Reading(text, float(np.exp(min(chances))))
