"""Remembers, outside the site, which alt texts the model wrote and which its user corrected."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path

import platformdirs
from PIL import Image

from deper_jax.data.files import WriteError, digest, write_atomically
from deper_jax.data.study.trial import Trial

log = logging.getLogger(__name__)

_EXAMPLE_SIDE = 1024


def _folder() -> Path:
    """Unlike the cache, it holds what cannot be made again. Only its owner can enter it."""
    named = os.environ.get("DEPER_DATA")
    root = Path(named).expanduser() if named else platformdirs.user_data_path("deper-jax")
    return root.absolute() / "alt"


def fingerprint(text: str) -> str:
    """It survives a generator's curling of quotes and dashes, and does not give the text away."""
    return hashlib.sha256(" ".join(re.findall(r"\w+", text)).encode()).hexdigest()[:24]


def note_as_generated(texts: Iterable[str]) -> None:
    """It comes before the writing, so that no interruption lets a text pass for a person's."""
    if not (lines := "".join(f"\n{each}" for each in set(map(fingerprint, texts)))):
        return
    try:
        _folder().mkdir(0o700, parents=True, exist_ok=True)
        with (_folder() / "generated.txt").open("a", encoding="ascii") as file:
            file.write(lines)
    except OSError as error:
        log.warning(
            "Cannot note in %s that the model wrote these texts (%s), so `deper enroll` will take "
            "them for yours. DEPER_DATA names another folder.",
            *(_folder(), error.strerror),
        )


def generated_fingerprints() -> frozenset[str]:
    path = _folder() / "generated.txt"
    return frozenset(path.read_text("ascii", "ignore").split() if path.is_file() else ())


class KeptEdits:
    """The texts that someone corrected in reviews, each beside a copy of its picture.

    They belong to `owner`, which is the persona file that was reviewed with, or else the site.
    """

    def __init__(self, owner: Path) -> None:
        real = owner.resolve()
        self.folder = _folder() / f"{real.stem[:40]}-{digest(str(real))[:8]}"
        self.persona_file = self.folder / "persona.safetensors"

    def add(self, key: str, picture: Image.Image, text: str) -> None:
        picture.thumbnail((_EXAMPLE_SIDE, _EXAMPLE_SIDE))
        try:
            _folder().mkdir(0o700, parents=True, exist_ok=True)
            self.folder.mkdir(exist_ok=True)
            if not self._text_file(key).exists():
                picture.save(self._text_file(key).with_suffix(".jpg"), quality=95)
        except OSError as error:
            raise WriteError(self.folder, error) from error
        write_atomically(self._text_file(key), text + "\n")  # Only now does the pair count.

    def remove(self, key: str) -> None:
        for suffix in (".txt", ".jpg"):
            self._text_file(key).with_suffix(suffix).unlink(missing_ok=True)

    def trials(self) -> list[Trial]:
        """The newest come first."""
        files = sorted(self.folder.glob("*.txt"), key=lambda file: -file.stat().st_mtime_ns)
        pairs = (
            (f.with_suffix(".jpg"), f.read_text("utf-8-sig", "replace").strip()) for f in files
        )
        return [
            Trial(image=image, description=text, name=image.name)
            for image, text in pairs
            if text and image.is_file()
        ]

    def _text_file(self, key: str) -> Path:
        return self.folder / f"{key[:16]}.txt"
