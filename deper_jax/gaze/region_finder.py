"""Finds the regions of a picture that is given to `describe`."""

import collections
import functools
import logging
import os
from pathlib import Path

from PIL import Image

from deper_jax.data.coco.annotations import Annotations, ImageEntry
from deper_jax.data.coco.folder import match_files, read_annotations
from deper_jax.data.coco.photos import NO_REGIONS, feature_id, image_id
from deper_jax.data.images import ImageError, Picture, image_size
from deper_jax.errors import DeperError
from deper_jax.gaze.features import FeatureExtractor, View

log = logging.getLogger(__name__)


class _AnnotatedImages:
    """The images of some annotation files, found by their pictures' names."""

    def __init__(self, annotations: Annotations) -> None:
        self._namesakes: dict[str, dict[str, ImageEntry]] = collections.defaultdict(dict)
        for key, entry in annotations.entries.items():
            self._namesakes[image_id(entry.name)][key] = entry

    def find(self, path: Path) -> tuple[str, ImageEntry] | None:
        entries = self._namesakes[image_id(path.name)]
        keys = [key for key, file in match_files(entries, [path]).items() if file == path]
        return (keys[0], entries[keys[0]]) if keys else None


class RegionFinder:
    """Finds a picture's regions in the feature file, in the file `boxes`, or with the detector.

    `boxes` is a COCO instances file. A photo of the run's own data keeps its labelled boxes, and so
    gets its evaluated caption.
    """

    def __init__(self, extractor: FeatureExtractor, boxes: Path | None) -> None:
        self._extractor, self._boxes = extractor, boxes

    def view(self, picture: Picture) -> View:
        """Returns the picture with its regions.

        It raises an ImageError for a picture that cannot be read, or whose regions are unknown.
        """
        size = image_size(picture)
        extractor, path = (
            self._extractor,
            None if isinstance(picture, Image.Image) else Path(picture),
        )
        if extractor.file:
            key, entry = self._in_own_data(path) or (image_id(path or ""), None)
            if not path or not (image := feature_id(key, path.name, extractor.file)):
                raise ImageError(
                    path or "Image",
                    f"the run reads bottom-up features, and {extractor.file.path} has none of this "
                    "picture; give a file that has as --regions",
                )
            if not entry:
                log.info("%s is taken for image %s of %s.", path, image, extractor.file.path)
            return View(
                picture, image, extractor.file.regions(image, (entry and entry.size) or size)
            )
        if not extractor.variant.reads_regions:
            return View(picture, "", NO_REGIONS)
        if self._boxes:
            if not (found := path and self._given.find(path)):
                problem = f"{self._boxes} does not list a picture of this name"
                raise ImageError(path or "Image", problem)
        else:
            found = self._in_own_data(path) if extractor.config.regions == "labelled" else None
        return View(picture, "", found[1].regions() if found else extractor.detect(picture))

    def _in_own_data(self, path: Path | None) -> tuple[str, ImageEntry] | None:
        """Returns the picture's id and annotations, if it lies in the run's own data.

        It is found however either path is spelled, and also where the pictures' folder is a link.
        """
        data = Path(self._extractor.config.data.path)
        if path is None or not data.is_dir():
            return None
        for spelling in (Path(os.path.normpath(path.absolute())), path.resolve()):
            if any(folder.exists() and folder.samefile(data) for folder in spelling.parents):
                return self._own.find(spelling)
        return None

    @functools.cached_property
    def _given(self) -> _AnnotatedImages:
        assert self._boxes
        annotations = Annotations()
        annotations.add_instances(self._boxes)
        for fault in annotations.excluded:
            log.warning("%s, entry %d: %s", fault.file, fault.row, fault.reason)
        if others := sorted(annotations.labels.keys() - set(self._extractor.labels)):
            log.warning("The run does not know %d label(s), such as %s.", len(others), others[0])
        return _AnnotatedImages(annotations)

    @functools.cached_property
    def _own(self) -> _AnnotatedImages:
        try:
            return _AnnotatedImages(read_annotations(Path(self._extractor.config.data.path)))
        except DeperError as error:
            log.warning("%s Its pictures count as new ones.", error)
            return _AnnotatedImages(Annotations())
