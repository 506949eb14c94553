"""Which rows make each batch. That depends on the seed and the batch's number alone."""

import functools
import logging
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Int

log = logging.getLogger(__name__)

PADDING = -1


class BatchSampler:
    """A batch is some images × some trials of each, with PADDING where an image has too few.

    It has about `batch` places: up to `per_image` for an image, or fewer where most images have
    fewer trials. Each epoch deals every image's trials anew.
    """

    def __init__(
        self,
        rows: Sequence[int],
        images: Sequence[str],
        *,
        batch: int,
        per_image: int,
        seed: Sequence[int],
    ) -> None:
        self._rows, self._seed = np.array(rows), seed
        _, self._image, self._counts = np.unique(images, return_inverse=True, return_counts=True)
        size = min(batch, per_image, int(np.median(self._counts)))
        self.shape = batch // size, size
        # Rounding to the nearest leaves a few trials out of an epoch, and saves much padding.
        self._places = self._layout(np.maximum(1, np.round(self._counts / size)))
        self._epoch = functools.lru_cache(maxsize=2)(functools.partial(self._dealt, self._places))
        self.batches_per_epoch = len(self._places) / self.shape[0]

    def __getitem__(self, index: int) -> Int[np.ndarray, "images trials"]:
        groups = range(index * self.shape[0], (index + 1) * self.shape[0])
        places = (divmod(group, len(self._places)) for group in groups)
        return np.stack([self._epoch(epoch)[place] for epoch, place in places])

    def each_once(self) -> Iterator[Int[np.ndarray, "images trials"]]:
        """Batches that hold every row exactly once, in a seeded order."""
        images, size = self.shape
        groups = self._dealt(self._layout(np.ceil(self._counts / size)), 0)
        spare = np.full((-len(groups) % images, size), PADDING)
        yield from np.vstack([groups, spare]).reshape(-1, images, size)

    def _layout(self, groups: np.ndarray) -> Int[np.ndarray, "groups trials"]:
        """Places in a list of the rows that is sorted by image, for so many groups per image."""
        places = np.full((int(groups.sum()), self.shape[1]), PADDING)
        empty, start = iter(places), 0
        for count, parts in zip(self._counts, groups.astype(int), strict=True):
            for part in range(parts):
                members = range(start + part, start + count, parts)[: self.shape[1]]
                next(empty)[: len(members)] = members
            start += count
        return places

    def _dealt(self, places: np.ndarray, epoch: int) -> Int[np.ndarray, "groups trials"]:
        random = np.random.default_rng([*self._seed, epoch])
        by_image = self._rows[np.lexsort((random.random(len(self._rows)), self._image))]
        return random.permutation(np.where(places == PADDING, PADDING, by_image[places]))


def padded(rows: np.ndarray, multiple: int) -> np.ndarray:
    """With PADDING after them, up to a multiple of the devices, so that none works on them all."""
    if not (spare := -len(rows) % multiple):
        return rows
    _warn_of_padding(len(rows), len(rows) + spare)
    return np.concatenate([rows, np.full((spare, *rows.shape[1:]), PADDING, rows.dtype)])


@functools.cache
def _warn_of_padding(images: int, places: int) -> None:
    log.warning(
        "A batch of %d image(s) does not divide over the devices, and is padded to %d. "
        "A batch %.3g times as large would keep them all at work.",
        *(images, places, places / images),
    )
