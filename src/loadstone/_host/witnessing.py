"""Having a command's Python write down its native loads and builds, and reading what it wrote."""

from __future__ import annotations

import ast
import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from loadstone._host.inside import STARTUP_FOLDER
from loadstone._system import settings
from loadstone._system.files import read_bytes, read_text

_MOST_EVENT_BYTES = 64 << 20
_LONGEST_SHEBANG = 256
_PYTHON_3 = re.compile(r"(python|pypy)(3[.\dt]*)?(\.exe)?", re.IGNORECASE)
_SHEBANG = re.compile(rb"#!.*\b(python|pypy)(?!2)")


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


class Witnessing:
    """`variables` are to be added to the command's."""

    def __init__(self, events_file: str | None = None) -> None:
        self._events_file = events_file

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        if self._events_file is None:
            return {}
        folders = settings.PYTHONPATH.text(environ)  # an empty entry counts, so it is not split
        if STARTUP_FOLDER not in settings.PYTHONPATH.folders(environ):
            folders = os.pathsep.join(filter(None, [STARTUP_FOLDER, folders]))
        return {settings.WITNESS.name: self._events_file, settings.PYTHONPATH.name: folders}

    def events(self) -> list[Event]:
        if self._events_file is None:
            return []
        events = []
        for line in read_text(self._events_file, _MOST_EVENT_BYTES).splitlines():
            with contextlib.suppress(SyntaxError, ValueError):  # its writer was killed, or the disk was full
                events.append(Event(**ast.literal_eval(line)))
        return events


@contextlib.contextmanager
def witnessing(command: Sequence[str], *, is_redirected: bool) -> Iterator[Witnessing]:
    """Only a Python takes our folder out of PYTHONPATH again. A shell script or Makefile could act on the change."""
    with contextlib.ExitStack() as stack:
        events_file = None
        if is_redirected or _is_python(command[0]):
            with contextlib.suppress(OSError):  # the command must run, though there is no room for a file
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="loadstone-"))
                descriptor, events_file = tempfile.mkstemp(dir=folder)
                os.close(descriptor)
        yield Witnessing(events_file)


def _is_python(program: str) -> bool:
    """The interpreter, or a script of it, such as pytest."""
    path = shutil.which(program)
    if path is None:
        return False
    if _PYTHON_3.fullmatch(os.path.basename(path)):
        return True
    return _SHEBANG.match(read_bytes(path, _LONGEST_SHEBANG)) is not None
