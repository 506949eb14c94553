"""COCO Entities (Cornia et al., 2019): the detections that each caption's noun chunks refer to."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from deper_jax.data.coco.annotations import Annotations, parsed, split_named
from deper_jax.data.coco.photos import image_id

_UNMATCHED = "_"


class Detection(NamedTuple):
    """A detected object: its row in coco_detections.hdf5, and its box in pixels."""

    row: int
    box: tuple[float, ...]


# For each class that a caption names, in order, all of its detections.
Mentions = tuple[tuple[Detection, ...], ...]


class _Caption(NamedTuple):
    mentions: Mentions
    split: str


class Entities:
    """A COCO Entities file, which grounds the noun chunks of each caption in detections."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with parsed(path, "COCO Entities", _shrunk) as content:
            self._captions: dict[str, dict[str, _Caption]] = {
                image_id(image): {text: _Caption._make(each) for text, each in captions.items()}
                for image, captions in content.items()
            }

    def mentions(self, image: str, captions: Sequence[str]) -> list[Mentions | None]:
        """Returns what each caption mentions, or None for a caption that the file lacks."""
        known = {
            _letters(text): each.mentions for text, each in self._captions.get(image, {}).items()
        }
        return [known.get(_letters(caption)) for caption in captions]

    def complete(self, annotations: Annotations) -> None:
        """Gives its own captions and split to the images that have none."""
        alone = not any(entry.captions for entry in annotations.entries.values())
        for number, (image, captions) in enumerate(self._captions.items(), 1):
            if captions and (alone or image in annotations.entries):
                entry = annotations.entry(image, None, self.path, number)
                entry.captions = entry.captions or dict(enumerate(captions))
                split = next(iter(captions.values())).split
                entry.split = entry.split or split_named(split, f"{self.path}, image {image}")


def _shrunk(fields: dict[str, Any]) -> Any:
    if not isinstance(fields.get("noun_chunks"), list):
        return fields
    classes = dict.fromkeys(name for _, name in fields["noun_chunks"] if name != _UNMATCHED)
    mentions = tuple(
        tuple(_detection(*each) for each in fields["detections"][name]) for name in classes
    )
    return _Caption(mentions, fields["split"])


def _detection(row: Any, box: Any) -> Detection:
    x0, y0, x1, y1 = map(float, box)
    return Detection(int(row), (x0, y0, x1, y1))


def _letters(caption: str) -> str:
    """Reduces a caption to lower-case letters and digits, by which the file's captions match.

    The release lower-cases captions and deletes their punctuation.
    """
    return "".join(filter(str.isalnum, caption.lower()))
