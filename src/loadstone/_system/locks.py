"""Locks that the kernel releases when their holder dies, so that none is ever left behind."""

from __future__ import annotations

import errno
import os
import sys
from typing import Literal

_BUSY = (errno.EAGAIN, errno.EACCES, errno.EDEADLK)


class Lock:
    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None

    def take(self, *, shared: bool = False) -> Literal["taken", "busy", "unsupported"]:
        """Never waits. Some network file systems, and read-only ones, have no locks."""
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError:
            return "unsupported"
        try:
            _lock(descriptor, shared)
            if not os.path.samestat(os.fstat(descriptor), os.stat(self._path)):
                raise FileNotFoundError(errno.ENOENT, self._path)
        except OSError as error:
            os.close(descriptor)
            # A file that was pruned under us locks nothing, so that is a reason to try again.
            return "busy" if error.errno in (*_BUSY, errno.ENOENT) else "unsupported"
        self._descriptor = descriptor
        return "taken"

    def release(self) -> None:
        if self._descriptor is not None:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(self._descriptor, fcntl.LOCK_UN)  # a forked child may hold the descriptor too
            os.close(self._descriptor)
            self._descriptor = None


def _lock(descriptor: int, shared: bool) -> None:
    if sys.platform == "win32":
        import msvcrt

        if not shared:  # there the open descriptor is the shared lock: its folder cannot be renamed
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
    else:
        import fcntl

        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)


_held: dict[str, Lock] = {}


def hold_shared(path: str) -> bool:
    """For as long as this process lives. False while another holds it alone."""
    lock = Lock(path)
    if lock.take(shared=True) == "busy":
        return False
    if path in _held:
        _held[path].release()
    _held[path] = lock
    return True
