"""GloVe vectors of region labels."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from deper_jax.data.text.vocabulary import words_of
from deper_jax.errors import DeperError

log = logging.getLogger(__name__)


def label_vectors(path: Path, labels: Sequence[str]) -> Float[np.ndarray, "labels width"]:
    """Returns the mean vector of the words in each label's first name, or zeros without any."""
    words = [words_of(label.partition(",")[0]) for label in labels]
    vectors = _read(path, {word.encode() for each in words for word in each})
    if not vectors:
        raise DeperError(f"{path} has a vector for none of the labels. Is it GloVe as plain text?")
    found = [[vectors[word] for word in each if word in vectors] for each in words]
    if missing := [label for label, each in zip(labels, found, strict=True) if not each]:
        log.warning("%s has no vector for %d label(s), such as %s.", path, len(missing), missing[0])
    zeros = np.zeros_like(next(iter(vectors.values())))
    return np.stack([np.mean(each or [zeros], axis=0) for each in found])


def _read(path: Path, wanted: set[bytes]) -> dict[str, np.ndarray]:
    """Streams the file, and keeps only the `wanted` words."""
    if not path.is_file():
        raise DeperError(f"There is no GloVe file at {path}.")
    vectors: dict[str, np.ndarray] = {}
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            word, *rest = line.removeprefix(b"\xef\xbb\xbf").split(None, 1) or [b""]
            # GloVe 840B has a few words with a space in them, such as "at name@domain.com".
            if word in wanted and word.decode() not in vectors:
                try:
                    vector = np.array(b"".join(rest).split(), np.float32)
                except ValueError:
                    vector = np.zeros(0, np.float32)
                width = len(next(iter(vectors.values()), vector))
                if not 0 < len(vector) == width or not np.isfinite(vector).all():
                    raise DeperError(f"{path}, line {number}: this is not a word and its vector.")
                vectors[word.decode()] = vector
    if vectors and not line.endswith(b"\n") and 0 < len(line.split()) <= width:
        raise DeperError(f"{path} is cut off in line {number}. Download or unpack it again.")
    return vectors
