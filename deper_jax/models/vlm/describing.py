"""Describes any number of pictures with a backbone, a few at a time."""

import collections
import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, NamedTuple, TypeVar

from PIL import Image

from deper_jax.data.images import ImageError, Picture, is_blank, open_image
from deper_jax.data.text.description import Description, ended_cleanly
from deper_jax.data.text.endings import LOOKAHEAD
from deper_jax.errors import DeperError
from deper_jax.models.vlm.backbone import Backbone
from deper_jax.models.vlm.generation import (
    MAX_TOKENS,
    Reply,
    Request,
    TextGenerator,
    check_decoding,
)
from deper_jax.models.vlm.vision import ImageTokens

TOGETHER, _READERS = 8, 2

Voice = TypeVar("Voice")


@dataclasses.dataclass(frozen=True)
class Decoding:
    """How descriptions are decoded and ended. `raw` leaves each as the backbone gave it."""

    max_tokens: int
    max_chars: int | None = None
    temperature: float = 0.0
    seed: int = 0
    raw: bool = False

    def __post_init__(self) -> None:
        check_decoding(self.max_tokens, self.temperature)
        if not 0 <= self.seed < 2**32:
            raise DeperError(f"The seed must be from 0 to {2**32 - 1}, not {self.seed}.")


class CountedDescription(Description):
    """A description with the numbers of tokens that the backbone read and wrote for it."""

    prompt_tokens = 0
    reply_tokens = 0


class WorkOrder(NamedTuple):
    """What one description takes: some `requests`, and a way to `finish` it from their replies."""

    requests: Sequence[Request]
    finish: Callable[[Sequence[Reply]], Reply]

    @classmethod
    def of(cls, request: Request) -> "WorkOrder":
        return cls([request], operator.itemgetter(0))

    @classmethod
    def done(cls, text: str) -> "WorkOrder":
        return cls([], lambda _: Reply([], text, False))


class BatchDecoder(Generic[Voice]):
    """One model, at work on one batch after another.

    Args:
        orders: What asks the backbone to describe a picture in each of some voices.
        usual_tokens: A length that few replies pass. Under a higher limit it is tried first, since
            room for more slows every step, and is compiled anew.
    """

    def __init__(
        self,
        orders: Callable[[Picture, Sequence[Voice]], list[WorkOrder]],
        generator: TextGenerator,
        decoding: Decoding,
        usual_tokens: int = MAX_TOKENS,
    ) -> None:
        self.orders, self.decoding, self._generator = orders, decoding, generator
        self._budget, self._seed = min(decoding.max_tokens, usual_tokens), decoding.seed
        if decoding.max_chars is not None:  # Three characters a token are ample for English.
            self._budget = min(self._budget, decoding.max_chars // 3 + LOOKAHEAD)

    def decode(self, batch: Sequence[WorkOrder]) -> list[CountedDescription]:
        """Where the budget of tokens proves too small, it grows, and the batch is decoded again."""
        seed, self._seed = self._seed, (self._seed + 1) % 2**32
        requests = [request for order in batch for request in order.requests]
        generate, temperature = self._generator.generate, self.decoding.temperature
        while True:
            made = iter(generate(requests, self._budget, temperature, seed) if requests else ())
            replies = [order.finish([next(made) for _ in order.requests]) for order in batch]
            if self._budget == self.decoding.max_tokens or not any(map(self._falls_short, replies)):
                return list(map(self._ended, batch, replies))
            self._budget = min(self.decoding.max_tokens, 2 * self._budget)

    def warm_up(self, voice: Voice) -> None:
        """Compiles the programs for each size to which a batch of pictures is padded."""
        (order,) = self.orders(Image.effect_noise((640, 480), 64), [voice])
        for size in (2**power for power in range(TOGETHER.bit_length())):
            prompts = [dataclasses.replace(order.requests[0].prompt) for _ in range(size)]
            copies = (
                [each._replace(prompt=prompt) for each in order.requests] for prompt in prompts
            )
            self.decode([order._replace(requests=requests) for requests in copies])

    def _falls_short(self, reply: Reply) -> bool:
        max_chars = self.decoding.max_chars
        return reply.truncated and (max_chars is None or len(reply.text) <= max_chars + LOOKAHEAD)

    def _ended(self, order: WorkOrder, reply: Reply) -> CountedDescription:
        text = CountedDescription(reply.text, reply.truncated)
        for request in order.requests[:1]:
            text.prompt_tokens = len(request.prompt.ids) + len(request.prompt.tail)
        text.reply_tokens = len(reply.tokens)
        return text if self.decoding.raw else ended_cleanly(text, self.decoding.max_chars)


def describe_in_batches(
    asked: Iterable[tuple[Picture, Sequence[Voice]]],
    decoder_of: Callable[[Voice], BatchDecoder[Voice]],
    *,
    remember: bool = False,
) -> Iterator[list[Description] | ImageError]:
    """In order, each picture's descriptions in the voices beside it, or the reason why it has none.

    Files are read two at a time, so that one is decoded while the model sees the other. An image in
    memory is read before the next is taken from `asked`, which may then change it. A picture of a
    flat colour is called blank, since the backbone would invent a scene for it. With `remember`, a
    file is passed on by its name, under which a model may keep its features.
    """

    def read(picture: Picture, voices: Sequence[Voice], decoders: Sequence[Any]) -> Any:
        """For each voice, its finished text or else its decoder and order."""
        try:
            image = open_image(picture)
            if not decoders[0].decoding.raw and is_blank(image):
                return [CountedDescription.of_blank(each.decoding.max_chars) for each in decoders]
            orders = {}
            for decoder in dict.fromkeys(decoders):
                own = [voice for voice in voices if decoder_of(voice) is decoder]
                orders[decoder] = iter(decoder.orders(picture if remember else image, own))
            return [(decoder, next(orders[decoder])) for decoder in decoders]
        except ImageError as error:  # A new one, since a traceback would keep the pixels.
            name = error.name if isinstance(picture, Image.Image) else picture
            return ImageError(name, error.problem)

    def read_some() -> list[Any]:
        readings, threads = [], ThreadPoolExecutor(_READERS)
        try:
            for picture, voices in itertools.islice(waiting, TOGETHER):
                readings.append(threads.submit(read, picture, voices, [*map(decoder_of, voices)]))
                if isinstance(picture, Image.Image):
                    readings[-1].result()
            return [reading.result() for reading in readings]
        finally:
            threads.shutdown(cancel_futures=True)

    waiting = iter(asked)
    while rows := read_some():
        batches = collections.defaultdict(list)
        for entry in (entry for row in rows if isinstance(row, list) for entry in row):
            if isinstance(entry, tuple):
                batches[entry[0]].append(entry[1])
        texts = {decoder: iter(decoder.decode(batch)) for decoder, batch in batches.items()}
        for row in rows:
            if isinstance(row, ImageError):
                yield row
            else:
                yield [next(texts[each[0]]) if isinstance(each, tuple) else each for each in row]


def read_picture(backbone: Backbone, picture: Picture) -> ImageTokens:
    """Raises an ImageError for a picture that is damaged, or of a shape that the model refuses."""
    image = open_image(picture)
    try:
        return backbone.vision(image)
    except DeperError as error:
        name = "Image" if isinstance(picture, Image.Image) else picture
        raise ImageError(name, str(error).removesuffix(".")) from error
