"""Running a command as if we were not there, while keeping a copy of what it prints."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from typing import NamedTuple

_KEPT = 8 << 20  # of the start, and again of the end
_GRACE_SECONDS = 1  # for output after the command's end, which a process that it left behind may prolong for ever


class Ran(NamedTuple):
    status: int  # negative for a signal
    output: bytes
    interrupted: bool


def _channel(descriptor: int) -> tuple[int, int]:
    """A terminal where ours is one, so that the command keeps its colours and progress bars; else a pipe."""
    if sys.platform == "win32" or not os.isatty(descriptor):
        return os.pipe()
    import fcntl
    import termios

    ours, theirs = os.openpty()
    settings = termios.tcgetattr(theirs)
    settings[1] &= ~termios.OPOST  # the real terminal does that
    termios.tcsetattr(theirs, termios.TCSANOW, settings)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, fcntl.ioctl(descriptor, termios.TIOCGWINSZ, bytes(8)))
    return ours, theirs


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return sys.platform == "win32"
    return True


class _Copier(threading.Thread):
    def __init__(self, source: int, destination: int) -> None:
        super().__init__(daemon=True)
        self._source, self._destination = source, destination
        self.head, self.tail = bytearray(), bytearray()
        self.is_writing = False

    def run(self) -> None:
        # On an error the source is closed, so the command meets a broken pipe just as it would have.
        with contextlib.suppress(OSError), open(self._source, "rb", buffering=0) as source:
            while chunk := source.read(1 << 16):
                self.is_writing = True
                (self.head if len(self.head) < _KEPT else self.tail).extend(chunk)
                del self.tail[:-_KEPT]
                while chunk:
                    chunk = chunk[os.write(self._destination, chunk) :]
                self.is_writing = False

    def finish(self) -> bytes:
        self.join(_GRACE_SECONDS)
        while self.is_alive() and self.is_writing:  # our reader is slow, which must not cost it any output
            self.join(0.1)
        return bytes(self.head + self.tail)


def run_through(command: Sequence[str]) -> Ran:
    """Raises OSError if it cannot be started."""
    # With both streams going to one place, one channel keeps their order.
    is_one = sys.platform != "win32" and os.path.sameopenfile(1, 2)
    channels = {descriptor: _channel(descriptor) for descriptor in ((1,) if is_one else (1, 2))}
    # A terminal sends Ctrl-C to the whole group. Without one the command gets a group of its own, and we pass it on.
    shares_group = _has_terminal()
    try:
        child = subprocess.Popen(
            command,
            stdout=channels[1][1],
            stderr=channels[max(channels)][1],
            start_new_session=not shares_group,
            close_fds=False,
        )
    finally:
        for _, theirs in channels.values():
            os.close(theirs)
    received = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        with contextlib.suppress(OSError):
            if sys.platform != "win32" and not shares_group:
                os.killpg(child.pid, number)
            elif number != signal.SIGINT:
                child.send_signal(number)

    names = [name for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)]
    earlier = {name: signal.signal(getattr(signal, name), pass_on) for name in names}
    copiers = [_Copier(ours, descriptor) for descriptor, (ours, _) in channels.items()]
    for copier in copiers:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.setmode(copier._destination, os.O_BINARY)
        copier.start()
    status = child.wait()
    for name, handler in earlier.items():
        signal.signal(getattr(signal, name), handler)
    return Ran(status, b"\n".join(copier.finish() for copier in copiers), bool(received))
