"""Matches the image names in a study's tables to the files under `images/`."""

import collections
import os
import unicodedata
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from deper_jax.data.images import IMAGE_SUFFIXES, without_heif_twins
from deper_jax.errors import DeperError


class Match(NamedTuple):
    """A file's path under the folder, with forward slashes, or why there is none."""

    name: str = ""
    problem: str = ""


class ImageFolder:
    """Finds the pictures under a study's `images/` by the names that its tables give them.

    Only the folders that are named are listed, each once, so links to large corpora are cheap.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[tuple[str, ...], dict[str, list[str]]] = {}
        self._matches: dict[str, Match] = {}

    def match(self, written: str) -> Match:
        """Finds the file of that name, or else the only one that differs in case or suffix."""
        if written not in self._matches:
            self._matches[written] = self._match(written)
        return self._matches[written]

    def _match(self, written: str) -> Match:
        path = PureWindowsPath(written)  # Splits at either kind of slash.
        if not path.parts:
            return Match(problem="blank image name")
        if path.anchor or ".." in path.parts:
            return Match(problem=f"image path leads outside images/: {written}")
        found: tuple[str, ...] = ()
        for part in path.parts:
            fitting = self._listing(found).get(fold(part), [])
            names = fitting if part in fitting else without_heif_twins(fitting)
            if not names:
                return Match(problem=f"image not found under images/: {written}")
            if len(names) > 1 and part not in names:
                return Match(problem=f"ambiguous image name: {written} fits {' and '.join(names)}")
            found = (*found, part if part in names else names[0])
        return Match(name="/".join(found))

    def _listing(self, folder: tuple[str, ...]) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = collections.defaultdict(list)
            path = self.root.joinpath(*folder)
            for name in sorted(os.listdir(path)) if path.is_dir() else ():  # noqa: PTH208
                listing[fold(name)].append(name)
                stem, dot, suffix = name.rpartition(".")
                if dot + suffix.lower() in IMAGE_SUFFIXES:
                    listing[fold(stem)].append(name)
            self._listings[folder] = listing
        return self._listings[folder]


def check_image_folder(path: Path) -> None:
    if not path.is_dir():
        raise DeperError(f"{path} is not a folder. Name the folder that holds the images.")


def fold(name: str) -> str:
    """Returns the form in which names are compared."""
    return unicodedata.normalize("NFC", name).casefold()  # macOS stores accents decomposed.
