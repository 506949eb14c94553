"""Takes a port, says how to reach it, and answers on it until Ctrl+C."""

import contextlib
import logging
import signal
import socket
import threading
from collections.abc import Iterator
from urllib.parse import urlencode

import waitress
from flask import Flask

from deper_jax.errors import DeperError
from deper_jax.serve.guard import is_loopback

log = logging.getLogger(__name__)

_MAX_BYTES = 32 * 10**6  # Refused unread. The routes have lower limits, and explain them.
_THREADS = 16  # Several may be waiting for a model.


def listen(host: str, port: int) -> socket.socket:
    """Takes the port at once, so that a busy one is reported before any model is loaded."""
    if not 0 <= port < 2**16:
        raise DeperError(f"--port must be from 0 to {2**16 - 1}, not {port}.")
    if not host:
        raise DeperError("--host is blank. Give an address, such as 127.0.0.1.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise DeperError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Give another --host or --port; port 0 takes any that is free."
        ) from error


def link(host: str, port: int, key: str, path: str = "/", **query: str) -> str:
    """Returns the address of a page, which holds the server's key wherever `guard` asks for it."""
    if not is_loopback(host):
        query = {"key": key, **query}
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    machine = f"[{host}]" if ":" in host else host
    return f"http://{machine}:{port}{path}?{urlencode(query)}".removesuffix("?")


def serve(app: Flask, listening: socket.socket) -> None:
    """Answers requests until Ctrl+C. No request or answer is ever buffered in a file."""
    waitress.create_server(
        app,
        sockets=[listening],
        threads=_THREADS,
        max_request_body_size=_MAX_BYTES,
        inbuf_overflow=_MAX_BYTES + 1,
        outbuf_overflow=_MAX_BYTES + 1,
    ).run()


@contextlib.contextmanager
def answering_ctrl_c() -> Iterator[None]:
    """Acknowledges the first Ctrl+C at once, and lets a second one end the process.

    A model's step cannot be interrupted, so a server that is busy would otherwise seem frozen.
    """

    def stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        log.info("Stopping once the work in hand is done. Press Ctrl+C again to quit at once.")
        raise KeyboardInterrupt

    if threading.current_thread() is not threading.main_thread():  # It alone gets signals.
        yield
        return
    earlier = signal.signal(signal.SIGINT, stop)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)
