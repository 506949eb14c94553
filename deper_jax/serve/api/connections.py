"""The HTTP server under the API, set up so that its own refusals are in the protocol's form too."""

import contextlib
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

import msgspec
import waitress
from flask import Flask
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.task import ErrorTask

from deper_jax.serve.api.answers import error_body
from deper_jax.serve.api.batcher import MAX_REQUESTS
from deper_jax.serve.api.questions import ApiError

MAX_REQUEST_MB = 30

_SPARE_THREADS = 8  # They answer while the queue is full.
_LINGER_SECONDS = 10


@contextlib.contextmanager
def answering(app: Flask, listening: socket.socket) -> Iterator[None]:
    """Answers requests meanwhile, from other threads. No request is ever buffered in a file."""
    channels: dict[int, Any] = {}
    most = MAX_REQUEST_MB * 10**6 + 1
    server: Any = waitress.create_server(
        app,
        map=channels,
        sockets=[listening],
        threads=MAX_REQUESTS + _SPARE_THREADS,
        max_request_body_size=most,
        inbuf_overflow=most,
        outbuf_overflow=most,
        recv_bytes=2**18,
        channel_request_lookahead=1,  # Without it, a client that hangs up is not noticed.
    )
    server.channel_class = _ApiChannel
    (loop := threading.Thread(target=server.run, daemon=True)).start()
    try:
        yield
    finally:
        server.task_dispatcher.shutdown()  # It lets the answers in hand go out.
        server.trigger.pull_trigger(lambda: wasyncore.close_all(channels))
        loop.join()


class _RefusalTask(ErrorTask):
    """Answers a request that is too large or no HTTP, before its body has been read."""

    def execute(self) -> None:
        fault: Any = self.request.error
        refusal = ApiError(fault.code, f"{fault.reason}: {fault.body}")
        if fault.code == 413:
            message = (
                f"The request is over the limit of {MAX_REQUEST_MB} MB. Scale the picture down."
            )
            refusal = ApiError(413, message, code="request_too_large")
        body = msgspec.json.encode(error_body(refusal))
        self.status, self.content_length = f"{fault.code} {fault.reason}", len(body)
        self.response_headers.append(("Content-Type", "application/json"))
        self.set_close_on_finish()
        self.write(body)
        self._linger()

    def _linger(self) -> None:
        """Discards what is still coming, since many clients read nothing until all is sent."""
        until = time.monotonic() + _LINGER_SECONDS
        if connection := self.channel.socket:
            with contextlib.suppress(OSError), connection.dup() as own:
                own.settimeout(1)
                while own.recv(2**20) and time.monotonic() < until:
                    pass


class _ApiChannel(HTTPChannel):
    error_task_class = _RefusalTask
