"""Runs `deper serve` as a process of its own."""

import contextlib
import subprocess
import sys

_PROGRAM = """
import pathlib, sys
sys.modules.update(dict.fromkeys({hidden!r}))
from deper_jax.cli.main import main
from deper_jax.storage import starters
starters.FOLDER = pathlib.Path({starters!r})
sys.exit(main())
"""


@contextlib.contextmanager
def serving(starters, *arguments, without=()):
    """Gives the address, and ends with a kill. The modules `without` seem not to be installed."""
    program = _PROGRAM.format(starters=str(starters), hidden=list(without))
    command = [sys.executable, "-c", program, "serve", "--port=0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            process.kill()
