"""Where the cache is, whether it is safe from other users, and the locks by which processes share a folder."""

from __future__ import annotations

import contextlib
import errno
import os
import stat

from loadstone._system import native, settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

# ENOENT: a file that was pruned under us locks nothing, so that too is a reason to try again.
_BUSY_ERRORS = (errno.EAGAIN, errno.EACCES, errno.EDEADLK, errno.ENOENT)
_ROOT_USER = 0


def cache_folder() -> str:
    if chosen := settings.CACHE_DIR.text():
        return os.path.abspath(os.path.expanduser(chosen))
    if extensions_folder := settings.TORCH_EXTENSIONS_DIR.text():
        return os.path.abspath(os.path.join(extensions_folder, "loadstone"))
    return os.path.abspath(os.path.join(os.path.expanduser(native.user_cache_folder()), "loadstone"))


class Exposure:
    """A folder that other users can write to, or else that one of them owns."""

    def __init__(self, path: str, *, is_writable: bool) -> None:
        self.path = path
        self.is_writable = is_writable

    def __str__(self) -> str:
        if self.is_writable:
            return f"other users can write to {self.path}"
        return f"{self.path} belongs to another user"


def open_to_others(folder: str) -> Exposure | None:
    """How another user could put files into `folder` or swap it for their own, if they could."""
    user = native.user_id()
    if user is None:
        return None
    path = folder = os.path.realpath(folder)
    while True:
        with contextlib.suppress(OSError):
            if exposure := _exposure_of(path, user, is_ancestor=path != folder):
                return exposure
        parent = os.path.dirname(path)
        if parent == path:
            return None
        path = parent


def _exposure_of(path: str, user: int, *, is_ancestor: bool) -> Exposure | None:
    status = os.stat(path)
    belongs_to_another = status.st_uid not in (user, _ROOT_USER)
    if belongs_to_another and not (is_ancestor and user == _ROOT_USER):
        return Exposure(path, is_writable=False)
    if is_ancestor and status.st_mode & stat.S_ISVTX:  # as in /tmp, where only an owner can rename
        return None
    if status.st_mode & stat.S_IWOTH:
        return Exposure(path, is_writable=True)
    if status.st_mode & stat.S_IWGRP and native.group_has_other_users(status.st_gid):
        return Exposure(path, is_writable=True)
    return None


class Lock:
    """The kernel releases it when its holder dies, so none is ever left behind."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self, *, shared: bool = False) -> Literal["acquired", "busy", "unsupported"]:
        """Never waits. Some network file systems, and read-only ones, have no locks."""
        try:
            descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError:
            return "unsupported"
        try:
            native.lock_file(descriptor, shared=shared)
            if not os.path.samestat(os.fstat(descriptor), os.stat(self._path)):
                raise FileNotFoundError(errno.ENOENT, self._path)
        except OSError as error:
            os.close(descriptor)
            if error.errno in _BUSY_ERRORS:
                return "busy"
            return "unsupported"
        self._descriptor = descriptor
        return "acquired"

    def release(self) -> None:
        if self._descriptor is not None:
            native.unlock_and_close(self._descriptor)
            self._descriptor = None


_held: dict[str, Lock] = {}


def hold_shared(path: str) -> bool:
    """For as long as this process lives. False while another holds it alone."""
    lock = Lock(path)
    if lock.acquire(shared=True) == "busy":
        return False
    if path in _held:
        _held[path].release()
    _held[path] = lock
    return True


def stop_holding(path: str) -> None:
    if lock := _held.pop(path, None):
        lock.release()
