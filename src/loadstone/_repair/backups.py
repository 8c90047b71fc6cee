"""Replacing a file so that it can be had back, whenever the process dies.

    DATA/repairs/ID/record.json   {"format": 1, and the fields of `Backup`}
                    DIGEST        the original

The original is stored first, then the record, and the file is replaced last. Whether a repair is in force is never
stored: the file's own digest tells.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from loadstone._report.errors import wrong_call
from loadstone._system.files import file_digest, flush, names_in, read_bytes, write_atomically
from loadstone._system.locks import Lock

_FORMAT = 1
_STAGED = ".loadstone"  # beside the file, so that $ORIGIN means the same, under a name that nothing loads


class Backup(NamedTuple):
    target: str
    original: str  # its digest
    modified: int  # its date, in nanoseconds
    repaired: Sequence[str]  # the digests of what we have made of it
    changes: Sequence[str]

    @property
    def state(self) -> str:
        try:
            digest = file_digest(self.target)
        except OSError:
            return "changed"
        return "in-force" if digest in self.repaired else "undone" if digest == self.original else "changed"

    @property
    def copy(self) -> str:
        return os.path.join(_folder(self.target), self.original)


def _root() -> str:
    base = os.environ.get("XDG_DATA_HOME", "")
    default = os.path.join(base if os.path.isabs(base) else "~/.local/share", "loadstone")
    return os.path.abspath(os.path.expanduser(os.path.join(os.environ.get("LOADSTONE_DATA_DIR") or default, "repairs")))


def _folder(target: str) -> str:
    return os.path.join(_root(), hashlib.sha256(os.fsencode(target)).hexdigest()[:20])


def _read(folder: str) -> Backup | None:
    path = os.path.join(folder, "record.json")
    if not os.path.exists(path):
        return None
    with contextlib.suppress(ValueError, KeyError, TypeError):
        if (fields := json.loads(read_bytes(path)))["format"] == _FORMAT:
            return Backup(*(fields[name] for name in Backup._fields))
    raise wrong_call(f"{path} is damaged, or was written by a later loadstone; the original lies beside it")


def backup_of(target: str) -> Backup | None:
    return _read(_folder(target))


def all_backups() -> dict[str, Backup | None]:
    """By their folders. None stands for a record that cannot be read."""
    found: dict[str, Backup | None] = {}
    for folder in (os.path.join(_root(), name) for name in names_in(_root())):
        try:
            found |= {folder: backup} if (backup := _read(folder)) else {}
        except ValueError:
            found[folder] = None
    return found


@contextlib.contextmanager
def _staging(target: str) -> Iterator[str]:
    """Holds the file's lock, and gives a free path beside it."""
    os.makedirs(_root(), 0o700, exist_ok=True)
    lock, staged = Lock(_folder(target) + ".lock"), target + _STAGED
    if lock.take() == "busy":
        raise wrong_call(f"another loadstone is changing {target}")
    try:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(staged)
        yield staged
    finally:
        with contextlib.suppress(OSError):
            os.unlink(staged)
        lock.release()


def _dress(staged: str, target: str) -> None:
    """The owner, mode and extended attributes stay. Only the date is new."""
    status = os.stat(target)
    flush(staged)
    if sys.platform != "win32":
        with contextlib.suppress(PermissionError):
            os.chown(staged, status.st_uid, status.st_gid)
    shutil.copystat(target, staged)
    os.chmod(staged, stat.S_IMODE(status.st_mode))
    os.utime(staged)


def replace(target: str, changes: Sequence[str], change: Callable[[str], None], holds: Callable[[str], bool]) -> bool:
    """Change a copy, and put it in the file's place if it then holds. A hard link's other names keep the old file."""
    with _staging(target) as staged:
        shutil.copyfile(target, staged)
        before, earlier = file_digest(staged), backup_of(target)
        change(staged)
        _dress(staged, target)
        if not holds(staged):
            return False
        if earlier is not None and before in earlier.repaired:
            backup = earlier._replace(changes=[*dict.fromkeys([*earlier.changes, *changes])])
        else:
            backup = Backup(target, before, os.stat(target).st_mtime_ns, [], changes)
            os.makedirs(_folder(target), exist_ok=True)
            part = os.path.join(_folder(target), "part")
            try:
                shutil.copyfile(target, part)
                flush(part)
                os.replace(part, backup.copy)
            finally:
                with contextlib.suppress(OSError):
                    os.unlink(part)
        if file_digest(target) != before or file_digest(backup.copy) != backup.original:
            raise wrong_call(f"{target} or its backup changed meanwhile, so nothing was done")
        backup = backup._replace(repaired=[*backup.repaired, file_digest(staged)])
        record = json.dumps({"format": _FORMAT, **backup._asdict()}, indent=1)
        write_atomically(os.path.join(_folder(target), "record.json"), record.encode(), durable=True)
        os.replace(staged, target)
        if earlier is not None and earlier.original != backup.original:  # of a build that is gone
            with contextlib.suppress(OSError):
                os.unlink(earlier.copy)
        return True


def restore(backup: Backup) -> bool:
    """False where the file has changed since; it and the backup are then left alone."""
    with _staging(backup.target) as staged:
        state = backup.state
        if state == "in-force":
            shutil.copyfile(backup.copy, staged)
            if file_digest(staged) != backup.original:
                raise wrong_call(f"the backup {backup.copy} is damaged, so nothing was done")
            _dress(staged, backup.target)
            os.utime(staged, ns=(backup.modified, backup.modified))
            os.replace(staged, backup.target)
        if state != "changed":
            os.unlink(os.path.join(_folder(backup.target), "record.json"))
            shutil.rmtree(_folder(backup.target), ignore_errors=True)
        return state != "changed"
