"""COCO's annotation files, and Karpathy's split."""

import collections
import contextlib
import dataclasses
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deper_jax.data.coco.photos import NO_REGIONS, Regions, image_id
from deper_jax.data.encoding import decode
from deper_jax.data.study.exclusions import Exclusion
from deper_jax.errors import DeperError

MAX_CAPTION = 2000

_SPLITS = {"train": "train", "restval": "train", "val": "val", "test": "test"}
_UNUSED = ("segmentation", "keypoints", "tokens")  # Most of the bytes, dropped while parsing.


@dataclasses.dataclass
class ImageEntry:
    """What the files say of one image. `place` is where it is first listed."""

    name: str
    place: tuple[str, int]
    size: tuple[float, float] | None = None
    split: str | None = None
    captions: dict[Any, str] = dataclasses.field(default_factory=dict)
    boxes: dict[Any, tuple[list[float], str, bool]] = dataclasses.field(default_factory=dict)

    def regions(self) -> Regions:
        """Returns the labelled boxes as regions, the most prominent first."""
        if not self.boxes or not self.size:
            return NO_REGIONS
        boxes, labels, crowds = zip(*self.boxes.values(), strict=True)
        return Regions.of_pixels(boxes, self.size, labels).ranked(crowds)


class Annotations:
    """The captions, boxes and splits of any number of files, joined by image id.

    An annotation that two files share counts once.
    """

    def __init__(self) -> None:
        self.entries: dict[str, ImageEntry] = {}
        self.labels: dict[str, None] = {}
        self.excluded: list[Exclusion] = []

    def add_captions(self, path: Path) -> None:
        with parsed(path, "COCO's captions") as content:
            for number, entry, annotation in self._annotations(path, content):
                text = annotation.get("caption")
                self._add_caption(
                    entry, (annotation.get("id", (path, number)), str(text)), text, path, number
                )

    def add_instances(self, path: Path) -> None:
        with parsed(path, "COCO's instances") as content:
            names = {image_id(each["id"]): _label(each) for each in content["categories"]}
            self.labels |= dict.fromkeys(names.values())
            boxes = [
                box
                for annotation in content["annotations"]
                if (box := _corners(annotation.get("bbox")))
            ]
            if boxes and all(0 <= value <= 1.01 for box in boxes for value in box):
                raise DeperError(f"{path}: the boxes look like fractions. Give them in pixels.")
            for number, entry, annotation in self._annotations(path, content):
                box, category = _corners(annotation.get("bbox")), annotation.get("category_id")
                if (label := names.get(image_id(category))) is None:
                    self._exclude(path, number, f"unknown category: {category}")
                elif not box:
                    self._exclude(path, number, f"box is not four numbers: {entry.name}")
                elif entry.size is None:
                    raise DeperError(f"{path}: {entry.name} has no width and height. Add them.")
                elif not _is_on(box, entry.size):
                    self._exclude(path, number, f"box is empty or off the image: {entry.name}")
                else:
                    key = annotation.get("id", (path, number)), *box
                    entry.boxes[key] = box, label, bool(annotation.get("iscrowd"))

    def add_split(self, path: Path) -> None:
        """Reads Karpathy's split, whose captions serve for the images that have none yet."""
        with parsed(path, "Karpathy's split") as content:
            ids = {image_id(entry.name): key for key, entry in self.entries.items()}
            for number, image in enumerate(content["images"], 1):
                name, key = image["filename"], image.get("cocoid")
                key = ids.get(image_id(name), name) if key is None else key
                entry = self.entry(key, name, path, number)
                entry.split = split_named(image["split"], f"{path}, entry {number}")
                for index, sentence in enumerate([] if entry.captions else image["sentences"]):
                    self._add_caption(entry, index, sentence["raw"], path, number)

    def entry(self, identifier: object, name: str | None, path: Path, number: int) -> ImageEntry:
        """Returns an image's entry, which is made if it is new. An id with two names is refused."""
        key = image_id(identifier)
        entry = self.entries.setdefault(key, ImageEntry(name or key, (path.name, number)))
        if name and entry.name == key:
            entry.name = name
        elif name and image_id(name) != image_id(entry.name):
            raise DeperError(
                f"Image {key} is {entry.name} in {entry.place[0]}, and {name} in {path}. "
                "Give each image one id in all files."
            )
        return entry

    def _annotations(self, path: Path, content: Any) -> Iterator[tuple[int, ImageEntry, Any]]:
        ids = collections.Counter(image_id(image["id"]) for image in content["images"])
        if repeated := [key for key, count in ids.items() if count > 1]:
            raise DeperError(f"{path} lists image {repeated[0]} twice. Give each its own id.")
        for number, image in enumerate(content["images"], 1):
            entry = self.entry(image["id"], image.get("file_name"), path, number)
            size = float(image.get("width") or 0), float(image.get("height") or 0)
            if all(0 < side < math.inf for side in size):
                entry.size = size
        for number, annotation in enumerate(content["annotations"], 1):
            if found := self.entries.get(image_id(annotation.get("image_id"))):
                yield number, found, annotation
            else:
                self._exclude(path, number, f"image is not listed: {annotation.get('image_id')}")

    def _add_caption(self, entry: ImageEntry, key: Any, text: Any, path: Path, number: int) -> None:
        if not isinstance(text, str) or not any(map(str.isalnum, text)):
            self._exclude(path, number, f"blank caption: {entry.name}")
        elif len(text) > MAX_CAPTION:
            self._exclude(path, number, f"caption is over {MAX_CAPTION:,} characters: {entry.name}")
        else:
            entry.captions[key] = text.strip()

    def _exclude(self, path: Path, number: int, reason: str) -> None:
        self.excluded.append(Exclusion(path.name, number, reason))


@contextlib.contextmanager
def parsed(path: Path, layout: str, shrink: Any = None) -> Iterator[Any]:
    """Gives a JSON file's content. What goes wrong while it is used is blamed on its layout."""
    try:
        yield json.loads(decode(path.read_bytes(), path)[0], object_hook=shrink or _without_unused)
    except OSError as error:
        raise DeperError(f"Cannot read {path}: {error.strerror}.") from error
    except json.JSONDecodeError as error:
        raise DeperError(f"{path} is not JSON, or is cut off: {error}.") from error
    except (KeyError, TypeError, ValueError, AttributeError, IndexError, OverflowError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise DeperError(f"{path} does not have the layout of {layout}: {problem}.") from error


def split_named(name: str, place: str) -> str:
    """Returns the split that one of Karpathy's names stands for. `restval` is `train`."""
    if (split := _SPLITS.get(name.strip().lower())) is None:
        raise DeperError(f"{place}: the split is {name!r}, not one of {', '.join(_SPLITS)}.")
    return split


def _without_unused(fields: dict[str, Any]) -> dict[str, Any]:
    for name in _UNUSED:
        fields.pop(name, None)
    return fields


def _label(category: dict[str, Any]) -> str:
    """Joins the names of one class with commas, as Visual Genome does."""
    names = [category["name"], *category.get("synonyms", ())]
    return ",".join(dict.fromkeys(name.replace("_", " ").strip() for name in names))


def _corners(bbox: Any) -> list[float] | None:
    try:
        x, y, width, height = map(float, bbox)
    except (TypeError, ValueError):
        return None
    return [x, y, x + width, y + height] if math.isfinite(x + y + width + height) else None


def _is_on(box: list[float], size: tuple[float, float]) -> bool:
    spans = zip(box[:2], box[2:], size, strict=True)
    return all(max(a, 0) < min(b, side) for a, b, side in spans)
