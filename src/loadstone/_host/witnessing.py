"""Having a command's Python write down its native loads and builds, and reading what it wrote."""

from __future__ import annotations

import ast
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from itertools import dropwhile, takewhile
from typing import Any, NamedTuple

from loadstone._host.inside import STARTUP_FOLDER
from loadstone._system import settings
from loadstone._system.files import read_bytes, read_text

_MOST_EVENT_BYTES = 64 << 20
_LONGEST_SHEBANG = 256
_PYTHON_3 = re.compile(r"(python|pypy)(3[.\dt]*)?(\.exe)?", re.IGNORECASE)
_IGNORES_OUR_FOLDER = re.compile(r"-[bBdiOPqRsuvx]*[IES]")


class Event(NamedTuple):
    """A load or a build, as inside/witness.py writes it."""

    pid: int
    python: str
    kind: str  # "build", or a kind of load
    name: str  # an extension's, or a library's path
    module: str | None = None
    flags: int = 0
    error: str | None = None
    imported: Sequence[str] = ()  # the top-level modules, at the failure
    findings: Sequence[dict[str, Any]] = ()  # those of our own builder


@contextlib.contextmanager
def witnessing(command: Sequence[str], *, is_redirected: bool) -> Iterator[list[Event]]:
    """Sets this process's variables for the command that runs inside. The list is filled once that has ended.

    Only a Python takes our folder out of PYTHONPATH again. A shell script or Makefile could act on the change.
    """
    events: list[Event] = []
    events_file = None
    if is_redirected or _starts_a_python(command):
        events_file = _new_file()
    if events_file is None:
        yield events
        return
    try:
        with _variables_for(events_file):
            yield events
        events += _read(events_file)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(events_file)


def _new_file() -> str | None:
    """The command must run, though there is no room for one."""
    try:
        descriptor, path = tempfile.mkstemp(prefix="loadstone-")
    except OSError:
        return None
    os.close(descriptor)
    return path


@contextlib.contextmanager
def _variables_for(events_file: str) -> Iterator[None]:
    folders = settings.PYTHONPATH.text()  # an empty entry counts, so it is not split
    if STARTUP_FOLDER not in settings.PYTHONPATH.folders():
        folders = os.pathsep.join(filter(None, [STARTUP_FOLDER, folders]))
    earlier = {each.name: each.get() for each in (settings.WITNESS, settings.PYTHONPATH)}
    os.environ.update({settings.WITNESS.name: events_file, settings.PYTHONPATH.name: folders})
    try:
        yield
    finally:
        for name, value in earlier.items():
            del os.environ[name]
            if value is not None:
                os.environ[name] = value


def _read(events_file: str) -> Iterator[Event]:
    for line in read_text(events_file, _MOST_EVENT_BYTES).splitlines():
        with contextlib.suppress(SyntaxError, ValueError, TypeError):  # its writer was killed, or the disk was full
            yield Event(**ast.literal_eval(line))


def _starts_a_python(command: Sequence[str]) -> bool:
    """The interpreter, or a script of it, such as pytest."""
    path = shutil.which(command[0])
    if path is None:
        return False
    if _is_python([path, *command[1:]]):
        return True
    first_line = read_bytes(path, _LONGEST_SHEBANG).decode(errors="replace").partition("\n")[0]
    if not first_line.startswith("#!"):
        return False
    words = first_line.removeprefix("#!").split()
    if words and os.path.basename(words[0]) == "env":
        words = list(dropwhile(lambda word: word.startswith("-"), words[1:]))
    return bool(words) and _is_python(words)


def _is_python(command: Sequence[str]) -> bool:
    """One that will read our sitecustomize."""
    program, *arguments = command
    if not _PYTHON_3.fullmatch(os.path.basename(program)):
        return False
    if os.path.basename(os.path.realpath(shutil.which(program) or program)).startswith("python2"):
        return False
    options = takewhile(lambda word: word.startswith("-"), arguments)
    return not any(map(_IGNORES_OUR_FOLDER.match, options))
