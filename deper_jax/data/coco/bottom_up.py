"""Bottom-up features (Anderson et al., 2018), read one image at a time from files of any size."""

import abc
import base64
import contextlib
import json
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float
from tqdm.auto import tqdm

from deper_jax.data.coco.photos import Regions, image_id
from deper_jax.data.encoding import decode
from deper_jax.data.files import cache_dir, digest, file_digest, write_json
from deper_jax.errors import DeperError

_WHOLE = 0.0, 0.0, 1.0, 1.0


class _Stored(NamedTuple):
    """One image's regions, without their features. Boxes are in pixels."""

    number: int
    boxes: np.ndarray | None
    size: tuple[float, float] | None = None
    classes: np.ndarray | None = None


class FeatureFile(abc.ABC):
    """A file or folder of regions and their features.

    Regions keep the file's order, which is that of the detector's confidence.

    Attributes:
        identity: Changes with the file's contents.
        has_entity_rows: Whether the indices of COCO Entities point into it.
    """

    identity: str
    has_entity_rows = False

    def __init__(self, path: Path, classes: Sequence[str]) -> None:
        self.path, self.classes = path, classes
        self._places = self._index()
        self.width = 0
        first = next((image for image in self._places if self.features(image).size), None)
        if first is None:
            raise DeperError(f"{path} holds no region features.")
        self.width = self.features(first).shape[1]
        with self._reading(first):
            stored = self._stored(self._places[first])
        self.has_boxes, self.has_labels = stored.boxes is not None, stored.classes is not None
        self.features(next(reversed(self._places)))  # A file that is cut off is refused at once.

    def __contains__(self, image: object) -> bool:
        return image in self._places

    def regions(self, image: str, size: tuple[float, float] | None) -> Regions:
        """Returns an image's regions. `size` is the image's, for files that do not state it.

        Without class names, a label is the class number, as in `#12`.
        """
        with self._reading(image):
            count, boxes, own_size, classes = self._stored(self._places[image])
            labels = [""] * count if classes is None else list(map(self._label, classes))
            if boxes is None:
                return Regions.of_pixels([_WHOLE] * count, (1, 1), labels)
            if boxes.shape != (count, 4) or len(labels) != count or not np.isfinite(boxes).all():
                raise ValueError(f"it has no {count} boxes and labels")
        if not (size := own_size or size):
            raise DeperError(f"The boxes of {image} in {self.path} need the image's size.")
        return Regions.of_pixels(boxes, size, labels)

    def features(self, image: str) -> Float[np.ndarray, "regions width"]:
        with self._reading(image):
            features = np.asarray(self._features(self._places[image]), np.float32)
            if features.ndim != 2 or self.width not in (0, features.shape[1]):
                raise ValueError(f"its features have the shape {features.shape}")
            if not np.isfinite(features).all():
                raise ValueError("its features hold NaN or infinity")
            return features

    @abc.abstractmethod
    def _index(self) -> dict[str, Any]:
        """Returns where each image lies in the file, and sets `identity`."""

    @abc.abstractmethod
    def _stored(self, place: Any) -> _Stored: ...

    @abc.abstractmethod
    def _features(self, place: Any) -> np.ndarray: ...

    def _label(self, index: int) -> str:
        if self.classes and not 0 <= index < len(self.classes):
            raise ValueError(f"it has class {index}, and only {len(self.classes)} are named")
        return self.classes[index] if self.classes else f"#{index}"

    @contextlib.contextmanager
    def _reading(self, image: str) -> Iterator[None]:
        if image not in self:
            raise DeperError(f"{self.path} has no features of image {image}.")
        try:
            yield
        except (ValueError, KeyError, OSError, EOFError, zipfile.BadZipFile) as error:
            raise DeperError(f"{self.path}: image {image} is damaged: {error}.") from error


class _Tsv(FeatureFile):
    """Tab-separated features, in six columns: id, width, height, count, boxes and features.

    Others have ten: name, height, width, classes, three unused ones, count, boxes and features.
    """

    def _index(self) -> dict[str, Any]:
        files = _tsv_files(self.path) if self.path.is_dir() else [self.path]
        self.identity = digest(*map(file_digest, files))
        return {image: (file, *span) for file in files for image, span in _lines(file).items()}

    def _stored(self, place: Any) -> _Stored:
        *fields, count, boxes = _read(place[0], place[1], place[2] - 1).split(b"\t")
        first, second = map(float, fields[1:3])
        corners = _array(boxes, np.float32).reshape(-1, 4)
        if len(fields) == 3:
            return _Stored(int(count), corners, (first, second))
        return _Stored(int(count), corners, (second, first), _array(fields[3], np.int64))

    def _features(self, place: Any) -> np.ndarray:
        _, count, _, features = _read(place[0], place[1], place[3]).rsplit(b"\t", 3)
        values = _array(features, np.float32)
        return values.reshape(int(count), -1 if int(count) else self.width)


class _Npz(FeatureFile):
    """A folder of `NAME_att/ID.npz` files that hold `feat`, with the boxes in `NAME_box/ID.npy`."""

    def _index(self) -> dict[str, Any]:
        files = sorted(self.path.glob("*.npz"))
        self.identity = digest([(file.name, file.stat().st_size) for file in files])
        self._boxes = self.path.with_name(self.path.name.removesuffix("_att") + "_box")
        return {image_id(file.name): file for file in files}

    def _stored(self, place: Any) -> _Stored:
        if not self._boxes.is_dir():
            return _Stored(len(self._features(place)), None)
        boxes = np.load(self._boxes / f"{place.stem}.npy", allow_pickle=False)
        return _Stored(len(boxes), boxes)

    def _features(self, place: Any) -> np.ndarray:
        with np.load(place, allow_pickle=False) as arrays:
            return arrays["feat"]


class _Hdf5(FeatureFile):
    """An HDF5 file of `ID_features`, and maybe `ID_boxes` and `ID_cls_probs`.

    The first class of `ID_cls_probs` is the background.
    """

    has_entity_rows = True

    def _index(self) -> dict[str, Any]:
        import h5py

        try:
            self._file = h5py.File(self.path, "r")
        except OSError as error:
            raise DeperError(f"{self.path} is damaged: {error}") from error
        self.identity = file_digest(self.path)
        names = (
            name.removesuffix("_features") for name in self._file if name.endswith("_features")
        )
        return {image_id(name): name for name in names}

    def _stored(self, place: Any) -> _Stored:
        boxes, probabilities = (
            self._file.get(f"{place}_{part}") for part in ("boxes", "cls_probs")
        )
        return _Stored(
            len(self._file[f"{place}_features"]),
            None if boxes is None else boxes[()],
            classes=None if probabilities is None else probabilities[:, 1:].argmax(axis=1),
        )

    def _features(self, place: Any) -> np.ndarray:
        return self._file[f"{place}_features"][()]


def open_features(path: Path, classes: Sequence[str] = ()) -> FeatureFile:
    """Opens a TSV or HDF5 file, a folder of TSV or npz files, or the folder above npz files."""
    if path.is_dir():
        if _tsv_files(path):
            return _Tsv(path, classes)
        return _Npz(next(iter(sorted(path.glob("*_att"))), path), classes)
    if not path.is_file():
        raise DeperError(f"There are no region features at {path}.")
    return (_Hdf5 if _read(path, 0, 4) == b"\x89HDF" else _Tsv)(path, classes)


def read_classes(path: Path) -> list[str]:
    """Reads a file with a class name on each line, such as objects_vocab.txt."""
    try:
        text, _ = decode(path.read_bytes(), path)
    except OSError as error:
        raise DeperError(f"Cannot read the class names in {path}: {error.strerror}.") from error
    names = [line.strip() for line in text.strip().splitlines()]
    if not names:
        raise DeperError(f"{path} names no class. Put a name on each line.")
    if "" in names:
        raise DeperError(
            f"{path} has an empty line after {names[names.index('') - 1]!r}. A name's line is "
            "its class number, so delete that line or give it a name."
        )
    return names


def _tsv_files(folder: Path) -> list[Path]:
    return [file for file in sorted(folder.glob("[!.]*")) if ".tsv" in file.name.lower()]


def _lines(file: Path) -> dict[str, list[int]]:
    """Where each image's line begins, where its features do, and where it ends. It is cached."""
    note = cache_dir("indices", f"{file_digest(file)}.json")
    with contextlib.suppress(OSError, ValueError, TypeError):
        noted, checksum = json.loads(note.read_bytes())
        if checksum == digest(noted):
            return noted
    spans: dict[str, list[int]] = {}
    with file.open("rb") as lines:
        start = 0
        for number, line in enumerate(tqdm(lines, desc=file.name, unit="image", delay=2), 1):
            if line.strip():
                if (columns := line.count(b"\t") + 1) not in (6, 10):
                    raise DeperError(
                        f"{file}, line {number}: {columns} column(s), where bottom-up features "
                        "have 6 or 10. The file is of another kind, or is cut off."
                    )
                image = image_id(line[: line.index(b"\t")].decode("utf-8-sig", "replace"))
                spans.setdefault(image, [start, start + line.rindex(b"\t") + 1, start + len(line)])
            start += len(line)
    with contextlib.suppress(OSError):
        write_json(note, [spans, digest(spans)])
    return spans


def _read(file: Path, start: int, end: int) -> bytes:
    with file.open("rb") as opened:
        opened.seek(start)
        return opened.read(end - start)


def _array(field: bytes, dtype: Any) -> np.ndarray:
    text = field.strip().removeprefix(b"b'").removesuffix(b"'")  # As Python 3 prints bytes.
    return np.frombuffer(base64.b64decode(text, validate=True), dtype)
