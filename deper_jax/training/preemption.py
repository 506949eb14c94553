"""The SIGTERM with which a cloud or a scheduler announces that it takes the machine back."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator

from deper_jax.storage import exchange

# The exit status that a shell reports for a process which SIGTERM has ended.
STATUS = 128 + signal.SIGTERM


@contextlib.contextmanager
def defer_sigterm() -> Iterator[Callable[[], bool]]:
    """Holds SIGTERM back, and gives a function that tells all hosts alike whether any has had it.

    One that comes after the last question ends the process on the way out.
    """
    received: list[int] = []

    def asked() -> bool:
        return any(exchange.gather(bool(received)))

    if threading.current_thread() is not threading.main_thread():  # Only that one gets signals.
        yield asked
        return
    before = signal.signal(signal.SIGTERM, lambda number, _: received.append(number))
    try:
        yield asked
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL if before is None else before)
    if asked():
        raise SystemExit(STATUS)
