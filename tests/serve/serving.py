"""Runs `deper serve` as a process of its own."""

import contextlib
import subprocess
import sys
from subprocess import PIPE

_PROGRAM = """
import pathlib, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.modules.update(dict.fromkeys({hidden!r}))
from deper_jax.cli.main import main
from deper_jax.storage import starters
starters.FOLDER = pathlib.Path({starters!r})
sys.exit(main())
"""


@contextlib.contextmanager
def serving(starters, *arguments, without=()):
    """Gives the process and its address. The modules `without` seem not to be installed."""
    program = _PROGRAM.format(starters=str(starters), hidden=list(without))
    command = [sys.executable, "-c", program, "serve", "--port=0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:"), address or process.stderr.read()
            yield process, address
        finally:
            process.kill()
