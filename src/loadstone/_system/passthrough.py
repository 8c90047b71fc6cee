"""Running a command as if we were not there, while keeping a copy of what it prints."""

from __future__ import annotations

import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_log = logging.getLogger(__name__)

_STDOUT, _STDERR = 1, 2
_KEPT_BYTES = 8 << 20  # of the start, and again of the end
_CHUNK_BYTES = 1 << 16
_FORWARDED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_GRACE_SECONDS = 1  # for output after the command's end, which a process that it left behind may prolong for ever


class Ran(NamedTuple):
    status: int  # negative for a signal
    output: bytes
    interrupted: bool


class _Channel(NamedTuple):
    ours: int  # the descriptor that we read
    theirs: int  # the one that the command writes to


def _open_channel(descriptor: int) -> _Channel:
    """A terminal where ours is one, so that the command keeps its colours and progress bars; else a pipe."""
    if sys.platform == "win32" or not os.isatty(descriptor):
        return _Channel(*os.pipe())
    import fcntl
    import termios
    import tty

    ours, theirs = os.openpty()
    attributes = termios.tcgetattr(theirs)
    attributes[tty.OFLAG] &= ~termios.OPOST  # the real terminal does that
    termios.tcsetattr(theirs, termios.TCSANOW, attributes)
    window_size = fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8))
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, window_size)
    return _Channel(ours, theirs)


def _open_channels() -> dict[int, _Channel]:
    """By the descriptor of ours that each is copied to."""
    # With both streams going to one place, one channel keeps their order.
    if sys.platform != "win32" and os.path.sameopenfile(_STDOUT, _STDERR):
        return {_STDOUT: _open_channel(_STDOUT)}
    return {_STDOUT: _open_channel(_STDOUT), _STDERR: _open_channel(_STDERR)}


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return sys.platform == "win32"
    return True


class _Copier(threading.Thread):
    def __init__(self, source: int, destination: int) -> None:
        super().__init__(daemon=True)
        self._source = source
        self._destination = destination
        self._head = bytearray()
        self._tail = bytearray()
        self._is_writing = False
        if sys.platform == "win32":
            import msvcrt

            msvcrt.setmode(destination, os.O_BINARY)

    def run(self) -> None:
        # On an error the source is closed, so the command meets a broken pipe just as it would have.
        with contextlib.suppress(OSError), open(self._source, "rb", buffering=0) as source:
            while chunk := source.read(_CHUNK_BYTES):
                self._is_writing = True
                self._keep(chunk)
                while chunk:
                    written = os.write(self._destination, chunk)
                    chunk = chunk[written:]
                self._is_writing = False

    def _keep(self, chunk: bytes) -> None:
        if len(self._head) < _KEPT_BYTES:
            self._head += chunk
        else:
            self._tail += chunk
            del self._tail[:-_KEPT_BYTES]

    def finish(self) -> bytes:
        self.join(_GRACE_SECONDS)
        while self.is_alive() and self._is_writing:  # our reader is slow, which must not cost it any output
            self.join(0.1)
        return bytes(self._head + self._tail)


def _start(command: Sequence[str], channels: dict[int, _Channel], *, has_own_group: bool) -> subprocess.Popen[bytes]:
    output = channels[_STDOUT]
    errors = channels.get(_STDERR, output)
    try:
        return subprocess.Popen(
            command, stdout=output.theirs, stderr=errors.theirs, start_new_session=has_own_group, close_fds=False
        )
    finally:
        for channel in channels.values():
            os.close(channel.theirs)


@contextlib.contextmanager
def _forwarding_signals(child: subprocess.Popen[bytes], *, has_own_group: bool) -> Iterator[list[int]]:
    """Gives a list that collects the signals received."""
    received: list[int] = []

    def forward(number: int, frame: object) -> None:
        received.append(number)
        with contextlib.suppress(OSError):
            if sys.platform != "win32" and has_own_group:
                os.killpg(child.pid, number)
            elif number != signal.SIGINT:
                child.send_signal(number)

    numbers = [getattr(signal, name) for name in _FORWARDED_SIGNALS if hasattr(signal, name)]
    earlier_handlers = {number: signal.signal(number, forward) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in earlier_handlers.items():
            signal.signal(number, handler)


def run_through(command: Sequence[str]) -> Ran:
    """Raises OSError if it cannot be started."""
    _log.debug("running %s", list(command))
    start_time = time.monotonic()
    channels = _open_channels()
    # A terminal sends Ctrl-C to the whole group. Without one the command gets a group of its own, and we pass it on.
    has_own_group = not _has_terminal()
    child = _start(command, channels, has_own_group=has_own_group)
    with _forwarding_signals(child, has_own_group=has_own_group) as received:
        copiers = [_Copier(channel.ours, descriptor) for descriptor, channel in channels.items()]
        for copier in copiers:
            copier.start()
        status = child.wait()
    output = b"\n".join(copier.finish() for copier in copiers)
    _log.debug("%s ended with status %d after %.2f s", command[0], status, time.monotonic() - start_time)
    return Ran(status, output, interrupted=bool(received))
