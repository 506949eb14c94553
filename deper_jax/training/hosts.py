"""Joins the processes of one job, and shares work out among them."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from deper_jax.errors import DeperError
from deper_jax.storage import exchange

Item = TypeVar("Item")
Result = TypeVar("Result")


class Part(NamedTuple):
    """One host's equal share of a batch's rows."""

    batch: Any


def join() -> None:
    """Joins the other hosts if a launcher has set DEPER_COORDINATOR, and never looks for any."""
    import jax

    if jax.distributed.is_initialized():
        return
    if not (address := os.environ.get("DEPER_COORDINATOR")):
        if jax.process_count() > 1:  # A pod's chips find one another, though its hosts do not.
            raise DeperError(
                f"This is one of {jax.process_count()} hosts of a TPU slice, which would each "
                "write the run. Set DEPER_COORDINATOR=auto on all of them, as launch/tpu.sh does."
            )
        return
    settings = {} if address == "auto" else _settings(address)
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
    try:
        jax.distributed.initialize(**settings)
    except (RuntimeError, ValueError) as error:
        raise DeperError(
            f"The hosts cannot meet at DEPER_COORDINATOR={address}: {error}"
        ) from error
    # GPU hosts tune a program's kernels together, and would wait for ever for one that has found
    # the program in its cache. Only the first host writes there.
    if exchange.count() > 1 and jax.default_backend() == "gpu":
        jax.config.update("jax_enable_compilation_cache", False)
    if not exchange.is_writer():  # They would only repeat its progress.
        logging.getLogger("deper_jax").setLevel(logging.WARNING)


def is_first_host() -> bool:
    """False on all but one of the hosts of a job that `train` or `evaluate` has joined."""
    return exchange.is_writer()


def part(rows: np.ndarray, read: Callable[[np.ndarray], Any]) -> Any:
    """The batch that `read` makes of `rows`: only this host's Part, where they divide evenly."""
    index, hosts = exchange.place()
    if hosts == 1 or len(rows) % hosts:
        return read(rows)
    return Part(read(np.split(rows, hosts)[index]))


def spread(
    work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]
) -> list[Result]:
    """The result for every item, in order. Each host does the `work` on its share, if any."""
    index, hosts = exchange.place()
    mine = items[index::hosts]
    with exchange.together(), exchange.alone():
        results = list(work(mine)) if len(mine) else []
    shares = exchange.gather(results)
    return [shares[number % hosts][number // hosts] for number in range(len(items))]


def _settings(address: str) -> dict[str, Any]:
    hosts, index = (os.environ.get(f"DEPER_{name}", "") for name in ("PROCESSES", "PROCESS_ID"))
    host, _, port = address.rpartition(":")
    if not host or not all(map(str.isdecimal, (port, hosts, index))) or int(index) >= int(hosts):
        raise DeperError(
            "DEPER_COORDINATOR must be auto, or HOST:PORT with DEPER_PROCESSES=N and a "
            f"DEPER_PROCESS_ID from 0 to N-1. They are {address!r}, {hosts!r} and {index!r}."
        )
    return {
        "coordinator_address": address,
        "coordinator_bind_address": address if host in ("127.0.0.1", "localhost") else None,
        "num_processes": int(hosts),
        "process_id": int(index),
        "cluster_detection_method": "deactivate",
    }
