"""A queue of pictures, from which one thread feeds the model as many at a time as go together."""

import dataclasses
import logging
import secrets
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

from PIL import Image

from deper_jax.data.images import ImageError
from deper_jax.deper.personalizer import Personalizer
from deper_jax.models.vlm.describing import TOGETHER
from deper_jax.serve.api.questions import ApiError
from deper_jax.serve.photos import open_upload
from deper_jax.storage.persona import Persona

log = logging.getLogger(__name__)

MAX_REQUESTS = 32  # Those that wait, and those in hand.


class Sampling(NamedTuple):
    """Pictures share a batch where these are equal. A `seed` has its batch to itself."""

    max_tokens: int | None
    temperature: float
    seed: int | None


@dataclasses.dataclass(eq=False)
class PhotoOrder:
    """A photo, which stays compressed while it waits, with a persona for each text that is wanted.

    `is_abandoned` tells whether its client has hung up.
    """

    photo: bytes
    personas: list[Persona | None]
    sampling: Sampling
    is_abandoned: Callable[[], bool]
    texts: Future[list[Any]] = dataclasses.field(default_factory=Future)


class Batcher:
    """It takes orders at once, and its thread works on them from `start` until `close`.

    No picture waits for company. Reading one takes long enough for those that were sent with it to
    arrive, and they join its batch.
    """

    def __init__(self, max_chars: int | None = None) -> None:
        self._max_chars = max_chars
        self._waiting: list[PhotoOrder] = []
        self._places = threading.Semaphore(MAX_REQUESTS)
        self._changed, self._closed = threading.Condition(), False
        self._thread: threading.Thread | None = None

    def start(self, model: Personalizer) -> None:
        self._thread = threading.Thread(target=self._work, args=[model], daemon=True)
        self._thread.start()

    def describe(self, order: PhotoOrder) -> list[Any]:
        """Waits for the order's texts, unless the queue is full."""
        if not self._places.acquire(blocking=False):
            message = f"{MAX_REQUESTS} requests are waiting already. Try again shortly."
            raise ApiError(429, message, code="rate_limit_exceeded")
        try:
            with self._changed:
                if self._closed:
                    raise _stopping()
                if not self._thread and not self._waiting:
                    log.info("A request has come. It is answered once the model is ready.")
                self._waiting.append(order)
                self._changed.notify()
            return order.texts.result()
        finally:
            self._places.release()

    def close(self) -> None:
        """Turns away what waits, and finishes the batch in hand."""
        with self._changed:
            self._closed = True
            while self._waiting:
                self._waiting.pop().texts.set_exception(_stopping())
            self._changed.notify()
        if self._thread:
            self._thread.join()

    def _work(self, model: Personalizer) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if self._closed:
                    return
                batch = [self._waiting.pop(0)]
            try:
                self._describe(model, batch)
            except Exception as error:  # Its clients are told, and the others are still served.
                for order in batch:
                    if not order.texts.done():
                        order.texts.set_exception(error)

    def _describe(self, model: Personalizer, batch: list[PhotoOrder]) -> None:
        """`batch` holds the first order, and gains the others as the model gets to them."""
        max_tokens, temperature, seed = batch[0].sampling
        read: list[PhotoOrder] = []

        def pairs() -> Iterator[tuple[Image.Image, list[Persona | None]]]:
            for order in batch:
                try:
                    if order.is_abandoned():
                        raise ApiError(499, "The client has hung up.")
                    image = open_upload(order.photo)
                except (ApiError, ImageError) as error:
                    order.texts.set_exception(error)
                else:
                    read.append(order)
                    yield image, order.personas
                if seed is None and len(read) < TOGETHER:
                    batch.extend(self._next_like(order))

        results = model.describe_pairs(
            pairs(),
            max_tokens=max_tokens,
            max_chars=self._max_chars,
            temperature=temperature,
            seed=secrets.randbits(32) if seed is None else seed,
        )
        for index, result in enumerate(results):
            if isinstance(result, ImageError):
                read[index].texts.set_exception(result)
            else:
                read[index].texts.set_result(result)

    def _next_like(self, order: PhotoOrder) -> list[PhotoOrder]:
        """Takes the oldest order that can share a batch with this one, if there is any."""
        with self._changed:
            for other in self._waiting:
                if other.sampling == order.sampling:
                    self._waiting.remove(other)
                    return [other]
        return []


def _stopping() -> ApiError:
    return ApiError(503, "The server is stopping.")
