"""Child processes that cannot hang us or flood us."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from typing import IO, NamedTuple

_KEPT_BYTES = 1 << 20


class Finished(NamedTuple):
    status: int | None  # None: stopped at the time limit
    output: str  # the last megabyte of standard output and error


def _without_dialogs() -> None:
    """A missing DLL or a crash would open a message box and wait. A child inherits the error mode."""
    if sys.platform == "win32":
        import msvcrt

        quiet = msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX | msvcrt.SEM_NOOPENFILEERRORBOX
        msvcrt.SetErrorMode(msvcrt.SetErrorMode(quiet) | quiet)


class Child:
    """A process that is started at once, so that the caller can work until it calls `wait`."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        _without_dialogs()
        self._process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        self._tail = bytearray()
        self._reader = threading.Thread(target=self._read, args=(self._process.stdout,), daemon=True)
        self._reader.start()

    def _read(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(1 << 16):
                self._tail += chunk
                del self._tail[:-_KEPT_BYTES]

    def wait(self, seconds: float) -> Finished:
        # Popen.wait(timeout) polls, which would add milliseconds to every call.
        waiter = threading.Thread(target=self._process.wait, daemon=True)
        waiter.start()
        try:
            waiter.join(seconds)
            status = self._process.returncode
        finally:
            self._kill_group()
        waiter.join(5)
        self._reader.join(2)  # a grandchild that left the group may hold the pipe open
        return Finished(status, bytes(self._tail).decode("utf-8", "surrogateescape"))

    def _kill_group(self) -> None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                self._process.kill()
            else:
                os.killpg(self._process.pid, signal.SIGKILL)


def own_python(module: str) -> list[str]:
    """A command that calls `main(arguments)` of one of our modules, which may import no other package."""
    source = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    code = f"import sys; sys.path.append({source!r}); from {module} import main; main(sys.argv[1:])"
    return [sys.executable, "-I", "-S", "-c", code]


def run(command: Sequence[str], seconds: float, env: Mapping[str, str] | None = None) -> Finished:
    return Child(command, env).wait(seconds)
