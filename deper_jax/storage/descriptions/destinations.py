"""A run's file and sidecars taken together: what they lack, and the writing of it."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from deper_jax.data.text.description import Description
from deper_jax.errors import DeperError
from deper_jax.storage.descriptions.file import Author, DescriptionFile
from deper_jax.storage.descriptions.sidecars import Sidecars


class Unfinished(NamedTuple):
    """A picture with the authors who have still to describe it, or the `error` that stops them.

    It has no authors where its sidecar lacks only what the file already says.
    """

    image: Path
    authors: Sequence[Author] = ()
    error: DeperError | None = None


@dataclasses.dataclass(frozen=True)
class Destinations:
    """With sidecars there is just one author."""

    authors: Sequence[Author]
    file: DescriptionFile | None
    sidecars: Sidecars | None

    def unfinished(self, images: Iterable[Path]) -> Iterator[Unfinished]:
        """Each picture that lacks anything. One that is named twice comes once."""
        seen = set()
        for image in images:
            if (real := Path(os.path.realpath(image.parent), image.name)) in seen:
                continue
            seen.add(real)
            written = [self._written(image, author) for author in self.authors]
            authors = [a for a, text in zip(self.authors, written, strict=True) if text is None]
            try:
                needs_sidecar = self.sidecars and self.sidecars.lacks(image) and written != [""]
            except DeperError as error:
                yield Unfinished(image, authors if self.file else (), error)
            else:
                if needs_sidecar or (self.file and authors):
                    yield Unfinished(image, authors)

    def write(self, picture: Unfinished, texts: Sequence[Description]) -> list[Description]:
        """Adds the texts of the picture's authors, and returns those of all authors.

        The file comes first, so that a run which is killed in between finds the text there.
        """
        new = dict(zip(picture.authors, texts, strict=True))
        if self.file and new:
            self.file.add(picture.image, new)
        if picture.error:
            raise picture.error
        texts = [
            new[author]
            if author in new
            else Description(self._written(picture.image, author) or "")
            for author in self.authors
        ]
        if self.sidecars:
            self.sidecars.write(picture.image, texts[0])
        return texts

    def _written(self, image: Path, author: Author) -> str | None:
        return self.file.text(image, author) if self.file else None
