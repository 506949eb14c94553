"""Joins the names in an export, or in its path, to the described subjects and pictures."""

import collections
import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath

from deper_jax.data.study.image_folder import ImageFolder, fold
from deper_jax.data.study.trial import Trial
from deper_jax.errors import DeperError
from deper_jax.prepare.eye_trackers.export import Export

_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{2,3}$", re.IGNORECASE)
_FOLDERS = 6  # Pupil Core's files are five folders below the subject's.


class Names:
    """`subject` and `image` give the study's name for one in an export, or "" for none."""

    def __init__(self, trials: Sequence[Trial], folder: ImageFolder) -> None:
        self._folder = folder
        self._subjects = _index((trial.subject, trial.subject) for trial in trials)
        self._images = dict.fromkeys(trial.name for trial in trials)
        self._stems = _index((_SUFFIX.sub("", Path(name).name), name) for name in self._images)
        self.subject = functools.cache(self._subject)
        self.image = functools.lru_cache(2**16)(self._image)

    def is_image(self, written: str) -> bool:
        return self.image(written) in self._images

    def complete(self, export: Export, subject: str | None, image: str | None) -> None:
        """Names the subject and picture where the export does not, or where the user does."""
        fixations = export.fixations
        for role, given in (("subject", subject), ("image", image)):
            written = {getattr(fixation, role) for fixation in fixations} - {""}
            if given and len(written) > 1:
                raise DeperError(
                    f"--{role} is for exports with one {role}, but {export.path} has "
                    f"{' and '.join(sorted(written)[:2])}. Leave the option out."
                )
            if not given and not written:
                given = self._subject_of(export) if role == "subject" else self._image_of(export)
            for fixation in fixations if given else ():
                if getattr(fixation, role) or not written:
                    setattr(fixation, role, given)

    def _subject(self, written: str) -> str:
        found = self._subjects.get(fold(written)) or self._subjects.get(
            fold(written).removesuffix(".edf"), []
        )
        return written if written in found else found[0] if len(found) == 1 else ""

    def _image(self, written: str) -> str:
        """By the longest end of its path that is a file, else by its name without a suffix."""
        parts = PureWindowsPath(written).parts
        for stripped in (False, True):
            for start in range(len(parts)):
                name = "/".join(parts[start:])
                if found := self._folder.match(_SUFFIX.sub("", name) if stripped else name).name:
                    return found if (self._folder.root / found).is_file() else ""
        last = fold(parts[-1]) if parts else ""
        alike = self._stems.get(last) or self._stems.get(_SUFFIX.sub("", last), [])
        return alike[0] if len(alike) == 1 else ""

    def _subject_of(self, export: Export) -> str:
        if export.subject:
            return export.subject
        found = _in_path(export.path, self._subjects, first_number=True)
        if len(found) > 1:
            raise DeperError(
                f"{export.path} does not say whose it is, and its path fits "
                f"{' and '.join(found)}. Begin the file's name with the id, or give --subject ID."
            )
        return found[0] if found else export.path.name

    def _image_of(self, export: Export) -> str:
        """A file with one trial may be named after its picture."""
        showings = {(f.subject, f.showing) for f in export.fixations if not f.problem}
        if len(showings) > len(dict(showings)) or export.image_hints:
            what = "message or trial variable" if export.kind == "EyeLink ASC" else "column"
            hints = " or ".join(export.image_hints[:3])
            raise DeperError(
                f"{export.path} does not say which picture each trial showed. Name the {what} "
                f"that does with --image-column NAME{f' (perhaps {hints})' if hints else ''}."
            )
        found = _in_path(export.path, self._stems, without=export.fixations[0].subject)
        export.named_after_image = len(found) == 1
        if not found and len(self._images) == 1:
            found = list(self._images)
            export.notes.append(f"No picture is named, so all fixations were put on {found[0]}.")
        if len(found) == 1:
            return found[0]
        for fixation in export.fixations:
            fixation.problem = fixation.problem or "neither the export nor its path names a picture"
        return ""


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    index = collections.defaultdict(list)
    for key, name in dict.fromkeys(pairs):
        index[fold(key)].append(name)
    return dict(index)


def _in_path(
    path: Path, index: dict[str, list[str]], *, without: str = "", first_number: bool = False
) -> list[str]:
    """The names that stand as whole words in the file's name, or else are a folder above it."""
    text = fold(path.stem).removeprefix("fixations_on_surface_")
    if without:
        text = re.sub(rf"(?<![^\W_]){re.escape(fold(without))}(?![^\W_])", "/", text, count=1)
    words = [word.span() for word in re.finditer(r"[^\W_]+", text)]
    spans = [(a, b) for a, _ in words for _, b in words if text[a:b] in index]
    if first_number:  # In 12_block_1, the subject is not 1.
        spans = [
            (a, b) for a, b in spans if not (text[a:b].isdigit() and re.search(r"\d", text[:a]))
        ]
    widest = [s for s in spans if not any(o != s and o[0] <= s[0] and s[1] <= o[1] for o in spans)]
    keys = [text[a:b] for a, b in widest]
    if not keys:
        folders = [fold(parent.name) for parent in path.absolute().parents[:_FOLDERS]]
        if without and fold(without) in folders:
            folders.remove(fold(without))
        keys = [name for name in folders if name in index]
    return sorted({name for key in keys for name in index[key]})
