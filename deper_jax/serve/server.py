"""Takes a port, and answers on it until interrupted."""

import logging
import socket
from typing import Any

import waitress

from deper_jax.errors import DeperError
from deper_jax.serve.guard import is_loopback

log = logging.getLogger(__name__)

_MAX_BYTES = 32 * 10**6  # Refused unread. The routes have lower limits, and explain them.
_THREADS = 16  # Several may be waiting for a model.


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port < 2**16:
        raise DeperError(f"--port must be from 0 to {2**16 - 1}, not {port}.")
    if not host:
        raise DeperError("--host is blank. Give an address, such as 127.0.0.1.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listening = socket.create_server((host, port), family=family)
    except OSError as error:
        raise DeperError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. "
            "Give another --host or --port; port 0 takes any that is free."
        ) from error
    if not is_loopback(host):
        log.warning("There is no login: whoever can reach %s can take part under any name.", host)
    return listening


def address(listening: socket.socket) -> str:
    host, port = listening.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def serve(app: Any, listening: socket.socket) -> None:
    waitress.create_server(
        app, sockets=[listening], threads=_THREADS, max_request_body_size=_MAX_BYTES
    ).run()
