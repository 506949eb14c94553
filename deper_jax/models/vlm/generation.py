"""Answers any number of requests with a backbone, batching those that share a prompt."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Bool, Float

from deper_jax.data.text.loops import before_loop
from deper_jax.errors import DeperError
from deper_jax.models.buckets import bucket
from deper_jax.models.decoding import Guidance
from deper_jax.models.sharding import row_devices
from deper_jax.models.team import Team
from deper_jax.models.vlm import fast_path
from deper_jax.models.vlm.backbone import SOFT, Backbone, Prompt
from deper_jax.models.vlm.chat import Part
from deper_jax.models.vlm.packing import pack_suffixes, pad_prefixes

MAX_TOKENS = 2048
# Fewer prompts are read together where they would hold more tokens than this.
_PREFIX_TOKENS = 8192
_GIVEN_TOKENS = 32  # Room for any usual opening, so that one program serves them all.


class Request(NamedTuple):
    """A prompt to answer, with the soft tokens and steering shifts of one persona.

    Requests share the work on a prefix when they hold the very same `prompt`. One with a
    `variant` is a candidate, as `Guidance` explains, and its reply begins with the tokens `given`.
    """

    prompt: Prompt
    soft: Float[np.ndarray, "soft_tokens width"]
    shifts: Float[np.ndarray, "layers width"] | None = None
    variant: int | None = None
    given: tuple[int, ...] = ()

    @classmethod
    def plain(cls, backbone: Backbone, parts: Sequence[Part], begun: str = "") -> "Request":
        """One user turn without a persona. The reply may have `begun` with a text."""
        no_soft_tokens = np.zeros((0, backbone.decoder.config.width), np.float32)
        return cls(backbone.prompt([("user", parts)], begun), no_soft_tokens)


class Reply(NamedTuple):
    """A generated answer, and whether it was cut at the limit on tokens.

    A candidate's has the `log_probabilities` of its tokens. If it `looped`, its text ends sooner.
    """

    tokens: list[int]
    text: str
    truncated: bool
    log_probabilities: Sequence[float] = ()
    looped: bool = False


class _Batch(NamedTuple):
    indices: list[list[int]]
    prefix: fast_path.PrefixState
    tail: tuple[int, ...]
    active: Bool[np.ndarray, "images sequences"]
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

    All hosts of the `team` call it at once, each with at least one request of its own.
    """

    backbone: Backbone
    batch_size: int = 16
    end_loops: bool = False
    team: Team = dataclasses.field(default_factory=Team)

    def generate(
        self, requests: Sequence[Request], max_tokens: int, temperature: float = 0.0, seed: int = 0
    ) -> list[Reply]:
        """Generates a reply to each request, greedily at temperature 0 and by sampling above it."""
        check_decoding(max_tokens, temperature)
        replies, apart = {}, self.backbone.decoder.unstacked()
        for number, batch in enumerate(self._batches(requests)):
            guidance = _guidance(requests, batch)
            decoded = self.team.run(
                fast_path.generate,
                self.backbone.decoder,
                batch.prefix,
                np.array(batch.tail, np.int32),
                batch.soft,
                batch.shifts,
                active=batch.active,
                stop_ids=self.backbone.chat.stop_ids,
                capacity=bucket(max_tokens, steps=1),
                max_tokens=max_tokens,
                temperature=float(temperature),
                key=jax.random.fold_in(jax.random.key(seed), number) if temperature else None,
                guidance=guidance and self.team.split(guidance),
                apart=apart,
            )
            decoded = self.team.own(decoded)
            _require_finite(decoded.finite)
            for index, place in batch.places():
                tokens = decoded.tokens[place][: decoded.length[place]].tolist()
                text = self.backbone.chat.decode(tokens)
                ended = before_loop(text) if self.end_loops else text
                truncated = ended == text and not decoded.stopped[place]
                chances = decoded.log_probabilities
                chances = () if chances is None else chances[place][: len(tokens)].tolist()
                replies[index] = Reply(tokens, ended, truncated, chances, ended != text)
        return [replies[index] for index in range(len(requests))]

    def losses(
        self, requests: Sequence[Request], replies: Sequence[Sequence[int]]
    ) -> Float[np.ndarray, " requests"]:
        """The mean negative log-likelihood per token of each request's reply."""
        losses = np.zeros(len(requests))
        for batch in self._batches(requests, packed=True):
            rows = [[replies[index] for index in row] for row in batch.indices]
            suffixes = self.team.split(pack_suffixes(batch.tail, rows, batch.soft.shape[1]))
            given = self.backbone.decoder, batch.prefix, suffixes, batch.soft, batch.shifts
            total, count = self.team.own(self.team.run(fast_path.reply_losses, *given))
            for index, place in batch.places():
                losses[index] = total[place] / count[place]
        _require_finite(np.isfinite(losses))
        return losses

    @property
    def devices(self) -> int:
        """Over how many devices of all hosts the images of a batch are split."""
        return row_devices(self.backbone.decoder.embedding.embedding.get_value())

    def _batches(self, requests: Sequence[Request], packed: bool = False) -> Iterator[_Batch]:
        team, read = self.team, list[Prompt]()
        soft, shifts = [each.soft for each in requests], [each.shifts for each in requests]
        for tail, sequences, rows in self._layouts(requests, packed):
            prompts = [requests[row[0]].prompt for row in rows if row]
            filler = prompts[:1] or [min((r.prompt for r in requests), key=lambda p: len(p.ids))]
            prompts += filler * (len(rows) - len(prompts))
            if any(team.gather(prompts != read)):
                prefix, read = self._read(prompts), prompts
            active = np.arange(sequences) < np.array([len(row) for row in rows])[:, None]
            arrays = active, _laid_out(soft, rows, sequences), _laid_out(shifts, rows, sequences)
            yield _Batch(rows, prefix, tail, *team.split(arrays))

    def _read(self, prompts: Sequence[Prompt]) -> fast_path.PrefixState:
        """Leads are read only once, unless the batch is split over devices or hosts."""
        decoder, team = self.backbone.decoder, self.team
        led = [(prompt, prompt.lead) for prompt in prompts if prompt.lead]
        if len(led) < len(prompts) or type(team) is not Team:
            return team.run(fast_path.read_prefixes, decoder, team.split(pad_prefixes(prompts)))
        for prompt, lead in led:
            if lead.state is None:
                alone = pad_prefixes([prompt.part(0, lead.length)])
                lead.state = jax.device_get(fast_path.read_prefixes(decoder, alone))
        rest = pad_prefixes([prompt.part(lead.length) for prompt, lead in led])
        leads = fast_path.PrefixState.joined([lead.state for _, lead in led])
        return fast_path.read_prefixes(decoder, rest, leads)

    def _layouts(
        self, requests: Sequence[Request], packed: bool
    ) -> Iterator[tuple[tuple[int, ...], int, list[list[int]]]]:
        """Yields each batch's tail, its sequences for an image, and this host's rows of requests.

        All hosts get batches of the same shapes, with empty rows where one has too few. Where
        replies are `packed`, spare sequences cost nothing. A prompt with a lead, which is long,
        then goes alone, since that needs the least padding and the fewest programs.
        """
        by_prompt: dict[Prompt, list[int]] = {}
        for index, request in enumerate(requests):
            if len(request.soft) != (places := max(0, SOFT + 1 - min(request.prompt.tail))):
                raise ValueError(f"The prompt takes {places} soft tokens, not {len(request.soft)}.")
            by_prompt.setdefault(request.prompt, []).append(index)

        # Only rows of one shape go together: the same tail, and similar prefixes and counts.
        by_shape: dict[tuple[tuple[int, ...], int, int], list[list[int]]] = {}
        for prompt, indices in by_prompt.items():
            for row in _chunks(indices, self.batch_size):
                wanted = self.batch_size if packed and prompt.lead else _power_of_two(len(row))
                sequences = min(self.batch_size, wanted)
                shape = prompt.tail, bucket(len(prompt.ids)), sequences
                by_shape.setdefault(shape, []).append(row)

        most: dict[tuple[tuple[int, ...], int, int], int] = {}
        counts = self.team.gather([(*shape, len(rows)) for shape, rows in by_shape.items()])
        for tail, length, sequences, count in itertools.chain(*counts):
            shape = tuple(tail), length, sequences
            most[shape] = max(count, most.get(shape, 0))

        unit = self.team.fewest_rows(self.devices)
        for (tail, length, sequences), count in most.items():
            on_a_device = min(self.batch_size // sequences, max(1, _PREFIX_TOKENS // length))
            images = unit * max(1, on_a_device * self.devices // (unit * self.team.hosts))
            for start in range(0, count, images):
                size = min(images, unit * _power_of_two(-(-(count - start) // unit)))
                rows = by_shape.get((tail, length, sequences), [])[start : start + size]
                yield tail, sequences, rows + [[]] * (size - len(rows))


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


def _guidance(requests: Sequence[Request], batch: _Batch) -> Guidance | None:
    if all(request.variant is None for request in requests):
        return None
    room = max(_GIVEN_TOKENS, *(len(request.given) for request in requests))
    shape = len(batch.indices), batch.active.shape[1]
    guidance = Guidance(np.full((*shape, room), -1, np.int32), np.zeros(shape, np.int32))
    for index, place in batch.places():
        guidance.given[place][: len(requests[index].given)] = requests[index].given
        guidance.variant[place] = requests[index].variant or 0
    return guidance


def _laid_out(arrays: Sequence[Any], rows: Sequence[Sequence[int]], sequences: int) -> Any:
    """The arrays of each row's requests, with zeros in spare places. None if all are None."""
    chosen = (arrays[index] for row in rows for index in row)
    if (like := next((x for x in itertools.chain(chosen, arrays) if x is not None), None)) is None:
        return None
    laid_out = np.zeros((len(rows), sequences, *like.shape), np.float32)
    for image, row in enumerate(rows):
        for sequence, index in enumerate(row):
            laid_out[image, sequence] = 0 if arrays[index] is None else arrays[index]
    return laid_out


def _chunks(items: list, size: int) -> list[list]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def _power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()
