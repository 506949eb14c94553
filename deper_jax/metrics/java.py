"""A Java program from pycocoevalcap that answers line by line, and cannot hang or outlive us."""

import contextlib
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Sequence
from importlib import resources
from subprocess import DEVNULL, PIPE

_OPTIONS = (
    *("-Dfile.encoding=UTF-8", "-Duser.language=en", "-Duser.country=US"),
    *("-Xmx2G", "-XX:-UsePerfData"),
)
# Kills a process group once its own input closes, which happens however Python ends.
_WATCHDOG = 'read _; kill -s KILL -- "-$0"'


class JavaError(Exception):
    """Java is missing, has died or does not answer."""


class JavaProgram:
    """A running Java process, which is sent lines and answers each with one.

    It runs in a `folder` of pycocoevalcap, and may stay silent for `patience` seconds.
    """

    def __init__(self, folder: str, arguments: Sequence[str], patience: float) -> None:
        java = shutil.which("java")
        if not java:
            raise JavaError("Java was not found on the PATH")
        self._patience = patience
        self._answers: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        cleanup = contextlib.ExitStack()
        self.close = weakref.finalize(self, cleanup.close)
        self._errors = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [os.path.abspath(java), *_OPTIONS, *arguments],  # noqa: PTH100
                cwd=str(resources.files("pycocoevalcap") / folder),
                env=os.environ | {"LC_ALL": "C.UTF-8"},  # Or Java cannot open accented paths.
                stdin=PIPE,
                stdout=PIPE,
                stderr=self._errors,
                start_new_session=True,
            )
        except OSError as error:
            raise JavaError(f"Java could not be started ({error})") from error
        cleanup.callback(_stop, self._process, _start_watchdog(self._process))
        threading.Thread(target=_read, args=(self._process, self._answers), daemon=True).start()

    def ask(self, lines: Sequence[str], *, last: bool = False) -> list[str]:
        """Sends the lines, and returns an answer for each.

        `last` ends the input, for a program that waits for that.
        """
        threading.Thread(target=_write, args=(self._process, lines, last), daemon=True).start()
        try:
            return [self._answer() for _ in lines]
        except BaseException:  # Answers still on their way would be taken for later ones.
            self.close()
            raise

    def _answer(self) -> str:
        try:
            line = self._answers.get(timeout=self._patience)
        except queue.Empty:
            raise JavaError(f"Java gave no answer in {self._patience:g} seconds") from None
        if line is None:
            self._errors.seek(0)
            messages = self._errors.read(2000).decode(errors="replace").splitlines()
            cause = next(
                (line for line in messages if line and not line.startswith("Picked up")), None
            )
            raise JavaError(f"Java stopped ({cause})" if cause else "Java stopped")
        return line.decode(errors="replace").rstrip("\r\n")


def _read(process: subprocess.Popen[bytes], answers: queue.SimpleQueue[bytes | None]) -> None:
    assert process.stdout
    with process.stdout:
        for line in process.stdout:
            answers.put(line)
    answers.put(None)


def _write(process: subprocess.Popen[bytes], lines: Sequence[str], last: bool) -> None:
    assert process.stdin
    with contextlib.suppress(OSError, ValueError):  # The reader reports Java's end.
        process.stdin.writelines(f"{line}\n".encode() for line in lines)
        process.stdin.flush()
        if last:
            process.stdin.close()


def _start_watchdog(process: subprocess.Popen[bytes]) -> subprocess.Popen[bytes] | None:
    if os.name != "posix":
        return None
    command = ["/bin/sh", "-c", _WATCHDOG, str(process.pid)]
    return subprocess.Popen(
        command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
    )


def _stop(process: subprocess.Popen[bytes], watchdog: subprocess.Popen[bytes] | None) -> None:
    if watchdog:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)  # The group, as `java` may be a script.
        watchdog.kill()
        watchdog.communicate()
    process.kill()
    process.wait()
    assert process.stdin
    with contextlib.suppress(OSError):
        process.stdin.close()
