"""Finds the image that a prediction means, among those that have references."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from deper_jax.errors import DeperError, first_few

Parts = tuple[str, ...]

_EXTENSION = re.compile(r"\.(jpe?g|png|gif|bmp|webp|tiff?|hei[cf]|avif)$")


def match_images(predicted: Iterable[str], files: Mapping[str, str]) -> dict[str, str]:
    """For each predicted name that fits one image, that image's id.

    A name fits if it is the id. Failing that, it fits if it ends with the path of the image's file
    or that path ends with it. Case, and an extension that one side lacks, are overlooked last.

    Args:
        predicted: The images as the predictions name them.
        files: For each id in the references, its file name where that is given, or else the id.
    """
    names = list(dict.fromkeys(predicted))
    found = {name: name for name in names if name in files}
    for ours, theirs in (_parts, _parts), (_folded, _folded), (_bare, _folded), (_folded, _bare):
        if left := [name for name in names if name not in found]:
            found |= _by_ends(left, ours, {id_: theirs(file) for id_, file in files.items()})
    first_names: dict[str, str] = {}
    for name, id_ in found.items():
        if (first := first_names.setdefault(id_, name)) != name:
            raise DeperError(f"{first} and {name} both fit the references of {files[id_]}.")
    return found


def _by_ends(
    names: Iterable[str], form: Callable[[str], Parts], paths: Mapping[str, Parts]
) -> dict[str, str]:
    whole, by_end = defaultdict(list), defaultdict(list)
    for id_, path in paths.items():
        whole[path].append(id_)
        for start in range(1, len(path)):
            by_end[path[start:]].append(id_)
    found = {}
    for name in names:
        path = form(name)
        longest = next((whole[path[n:]] for n in range(1, len(path)) if path[n:] in whole), [])
        fits = whole.get(path) or by_end.get(path, []) + longest
        if len(fits) > 1:
            raise DeperError(f"{name} fits the references of {first_few(sorted(fits), 5)}.")
        if fits:
            found[name] = fits[0]
    return found


def _parts(name: str) -> Parts:
    return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def _folded(name: str) -> Parts:
    return _parts(name.casefold())


def _bare(name: str) -> Parts:
    return _parts(_EXTENSION.sub("", name.casefold()))
