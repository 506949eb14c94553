"""Answers any number of requests with a backbone, batching those that share a prompt."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from deper_jax.data.text.loops import before_loop
from deper_jax.errors import DeperError
from deper_jax.models.buckets import bucket
from deper_jax.models.sharding import row_devices
from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.backbone import SOFT, Backbone, Prompt
from deper_jax.models.vlm.packing import pack_suffixes, pad_prefixes

MAX_TOKENS = 2048
# Fewer prompts are read together where they would hold more tokens than this.
_PREFIX_TOKENS = 8192


class Request(NamedTuple):
    """A prompt to answer, with the soft tokens and steering shifts of one persona.

    Requests share the work on a prefix when they hold the very same `prompt`.
    """

    prompt: Prompt
    soft: Float[np.ndarray, "soft_tokens width"]
    shifts: Float[np.ndarray, "layers width"] | None = None


class Reply(NamedTuple):
    """A generated answer, and whether it was cut at the limit on tokens."""

    tokens: list[int]
    text: str
    truncated: bool


class _Batch(NamedTuple):
    indices: list[list[int]]
    prefix: fast_path.PrefixState
    tail: tuple[int, ...]
    soft: Float[np.ndarray, "images sequences soft_tokens width"]
    shifts: Float[np.ndarray, "images sequences layers width"] | None

    def places(self) -> Iterator[tuple[int, tuple[int, int]]]:
        """Each request's index, and its place in the batch."""
        for image, row in enumerate(self.indices):
            yield from ((index, (image, sequence)) for sequence, index in enumerate(row))


@dataclasses.dataclass(frozen=True)
class TextGenerator:
    """Generates replies to requests, and computes the losses of given replies.

    `batch_size` bounds the number of sequences that are worked on at once by a device. With
    `end_loops`, a reply's text ends where it begins to repeat itself. Its tokens go on.
    """

    backbone: Backbone
    batch_size: int = 16
    end_loops: bool = False

    def generate(
        self, requests: Sequence[Request], max_tokens: int, temperature: float = 0.0, seed: int = 0
    ) -> list[Reply]:
        """Generates a reply to each request, greedily at temperature 0 and by sampling above it."""
        check_decoding(max_tokens, temperature)
        replies, apart = {}, self.backbone.decoder.unstacked()
        for number, batch in enumerate(self._batches(requests)):
            sizes = np.array([len(row) for row in batch.indices])
            decoded = fast_path.generate(
                self.backbone.decoder,
                batch.prefix,
                np.array(batch.tail, np.int32),
                batch.soft,
                batch.shifts,
                active=np.arange(batch.soft.shape[1]) < sizes[:, None],
                stop_ids=self.backbone.chat.stop_ids,
                capacity=bucket(max_tokens, steps=1),
                max_tokens=max_tokens,
                temperature=float(temperature),
                key=jax.random.fold_in(jax.random.key(seed), number) if temperature else None,
                apart=apart,
            )
            decoded = jax.device_get(decoded)
            _require_finite(decoded.finite)
            for index, place in batch.places():
                tokens = decoded.tokens[place][: decoded.length[place]].tolist()
                text = self.backbone.chat.decode(tokens)
                ended = before_loop(text) if self.end_loops else text
                truncated = ended == text and not decoded.stopped[place]
                replies[index] = Reply(tokens, ended, truncated)
        return [replies[index] for index in range(len(requests))]

    def losses(
        self, requests: Sequence[Request], replies: Sequence[Sequence[int]]
    ) -> Float[np.ndarray, " requests"]:
        """The mean negative log-likelihood per token of each request's reply."""
        losses = np.zeros(len(requests))
        for batch in self._batches(requests):
            rows = [[replies[index] for index in row] for row in batch.indices]
            suffixes = pack_suffixes(batch.tail, rows, batch.soft.shape[1])
            total, count = jax.device_get(
                fast_path.reply_losses(
                    self.backbone.decoder, batch.prefix, suffixes, batch.soft, batch.shifts
                )
            )
            for index, place in batch.places():
                losses[index] = total[place] / count[place]
        _require_finite(np.isfinite(losses))
        return losses

    def images_at_once(self, length: int, sequences: int) -> int:
        """Returns how many images make a batch on all of this host's devices.

        Each has a prefix of `length` tokens, and `sequences` replies.
        """
        return self._devices * min(self.batch_size // sequences, max(1, _PREFIX_TOKENS // length))

    @property
    def _devices(self) -> int:
        return row_devices(self.backbone.decoder.embedding.embedding.get_value())

    def _batches(self, requests: Sequence[Request]) -> Iterator[_Batch]:
        by_prompt: dict[Prompt, list[int]] = {}
        for index, request in enumerate(requests):
            if len(request.soft) != (places := max(0, SOFT + 1 - min(request.prompt.tail))):
                raise ValueError(f"The prompt takes {places} soft tokens, not {len(request.soft)}.")
            by_prompt.setdefault(request.prompt, []).append(index)

        # Only rows of one shape go together: the same tail, and similar prefixes and counts.
        by_shape: dict[tuple[tuple[int, ...], int, int], list[list[int]]] = {}
        for prompt, indices in by_prompt.items():
            for row in _chunks(indices, self.batch_size):
                sequences = min(self.batch_size, _power_of_two(len(row)))
                shape = prompt.tail, bucket(len(prompt.ids)), sequences
                by_shape.setdefault(shape, []).append(row)

        read: list[Prompt] = []
        for (tail, length, sequences), alike in by_shape.items():
            images, devices = self.images_at_once(length, sequences), self._devices
            for rows in _chunks(alike, images):
                spare = min(images, devices * _power_of_two(-(-len(rows) // devices))) - len(rows)
                prompts = [requests[row[0]].prompt for row in rows + rows[:1] * spare]
                if prompts != read:
                    prefix = fast_path.read_prefixes(self.backbone.decoder, pad_prefixes(prompts))
                    read = prompts
                filled = rows + [[]] * spare
                soft = _laid_out([[requests[i].soft for i in row] for row in filled], sequences)
                shifts = _laid_out([[requests[i].shifts for i in row] for row in filled], sequences)
                yield _Batch(filled, prefix, tail, soft, shifts)


def check_decoding(max_tokens: int, temperature: float = 0.0) -> None:
    """Refuses a token limit or a temperature that is out of range."""
    if not 1 <= max_tokens <= MAX_TOKENS:
        raise DeperError(f"The token limit must be from 1 to {MAX_TOKENS}, not {max_tokens}.")
    if not 0 <= temperature < np.inf:
        raise DeperError(f"The temperature must be 0 or more, not {temperature}.")


def _require_finite(finite: np.ndarray | jax.Array) -> None:
    if not finite.all():
        raise DeperError(
            "The backbone gave NaN or infinity: its weights or the persona are broken."
        )


def _laid_out(rows: Sequence[Sequence[Any]], sequences: int) -> Any:
    """Each image's arrays, with zeros in the spare places. None where they are all None."""
    if not (given := [array for row in rows for array in row if array is not None]):
        return None
    laid_out = np.zeros((len(rows), sequences, *given[0].shape), np.float32)
    for image, row in enumerate(rows):
        for sequence, array in enumerate(row):
            laid_out[image, sequence] = 0 if array is None else array
    return laid_out


def _chunks(items: list, size: int) -> list[list]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()
