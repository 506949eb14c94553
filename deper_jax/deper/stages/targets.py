"""The descriptions that a soft prompt must lead to, and the backbone's loss on them."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jax
from jaxtyping import Array, Float

from deper_jax.data.study.trial import Trial
from deper_jax.deper.inputs import TrialInputs
from deper_jax.models.vlm.decoder import Decoder
from deper_jax.models.vlm.fast_path import PrefixState, read_prefixes, reply_losses
from deper_jax.models.vlm.packing import Prefixes, Suffixes, packer_for, pad_prefixes
from deper_jax.storage import exchange


class Targets(NamedTuple):
    """A batch of descriptions to predict, with the prompts that come before them.

    `prefix` is a PrefixState if the decoder has read it already, and is otherwise read in the step.
    """

    prefix: PrefixState | Prefixes
    suffixes: Suffixes


def description_loss(
    decoder: Decoder,
    targets: Targets,
    soft: Float[Array, "images trials soft_tokens width"],
    shifts: Float[Array, "images trials layers width"] | None = None,
) -> Float[Array, ""]:
    """L_des: the mean loss per token of the descriptions and their end tokens."""
    prefix = targets.prefix
    if isinstance(prefix, Prefixes):
        prefix = read_prefixes(decoder, prefix)
    total, count = reply_losses(decoder, prefix, targets.suffixes, soft, shifts)
    return total.sum() / count.sum()


class TargetReader:
    """Builds the `Targets` of a batch, and caches each image's prefix between steps.

    Prefixes are cached only if those of all `images` fit in the config's budget. `decoder` reads
    them. It is None where training changes the decoder, and none can be kept.
    """

    def __init__(self, inputs: TrialInputs, images: int, decoder: Decoder | None) -> None:
        self._inputs, self._images, self._decoder = inputs, images, decoder
        # Batches are read beside the running step, where devices must not wait for one another.
        layouts = (getattr(weight, "sharding", None) for weight in jax.tree.leaves(decoder))
        whole = all(not layout or layout.is_fully_replicated for layout in layouts)
        can_keep = decoder is not None and whole and exchange.count() == 1
        self._room = inputs.config.cache.prefix_gb * 1e9 if can_keep else 0
        self._kept: dict[Path, PrefixState] = {}
        self._keeps: bool | None = None
        self._lock = threading.Lock()
        self._tail: tuple[int, ...] = ()

    def __call__(
        self, groups: Sequence[Sequence[Trial]], size: int, filler: Trial | None = None
    ) -> Targets:
        """Builds the targets for `groups`, each of which has up to `size` trials of one image.

        An empty group takes the image of `filler`.
        """
        pictures = [(group[0] if group else filler or groups[0][0]).image for group in groups]
        with self._lock:  # Batches are gathered by several threads.
            if self._keeps is None:
                self._tail = self._inputs.soft_prompt(pictures[0]).tail
                room = self._room
                self._keeps = room > 0 and room >= self._images * _size(self._prefix(pictures[0]))
            kept = list(map(self._prefix, pictures)) if self._keeps else []
        prefix: PrefixState | Prefixes
        if kept:
            prefix = PrefixState.joined(kept)
        else:
            prefix = pad_prefixes([self._inputs.soft_prompt(picture) for picture in pictures])
        replies = [[self._inputs.reply(trial) for trial in group] for group in groups]
        pack = packer_for(self._inputs.frozen.backbone.decoder)
        return Targets(prefix, pack(self._tail, replies, size))

    def _prefix(self, picture: Path) -> PrefixState:
        if picture in self._kept:
            return self._kept[picture]
        prefix = self._read(picture)
        if _size(prefix) <= self._room:  # Later images may have more tokens than the first.
            self._kept[picture] = prefix
            self._room -= _size(prefix)
        return prefix

    def _read(self, picture: Path) -> PrefixState:
        prefixes = pad_prefixes([self._inputs.soft_prompt(picture)])
        return jax.device_get(read_prefixes(self._decoder, prefixes))


def _size(prefix: PrefixState) -> int:
    return sum(array.nbytes for array in prefix)
