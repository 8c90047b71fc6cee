"""Choosing the interpreter to examine, and asking it about itself."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from loadstone._host.inside import facts
from loadstone._report.errors import wrong_call
from loadstone._system.child import Child

_START_SECONDS = 30


class Interpreter(NamedTuple):
    executable: str
    program: str  # the file that really runs, past links and wrapper scripts
    version: tuple[int, int, int]
    platform: str
    prefix: str
    base_prefix: str
    stdlib: str
    path: Sequence[str]
    suffixes: Sequence[str]
    dlopen_flags: int
    environ: Mapping[str, str]
    mapped: Sequence[str]
    known_dlls: Sequence[str] = ()
    dll_directory: str | None = None
    added_directories: Sequence[str] = ()

    @property
    def release(self) -> str:
        return f"{self.version[0]}.{self.version[1]}"


def _python_in(folder: str) -> str | None:
    names = ("Scripts/python.exe", "python.exe") if sys.platform == "win32" else ("bin/python", "bin/python3")
    return next((path for name in names if os.path.isfile(path := os.path.join(folder, name))), None)


def active_python() -> str:
    """That of the active venv or conda environment, else our own."""
    folders = filter(None, map(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")))
    return next(filter(None, map(_python_in, folders)), sys.executable)


def examine(python: str, meanwhile: Callable[[], object] = tuple) -> Interpreter:
    """`python` is an interpreter, a command on PATH, or an environment's folder. `meanwhile` runs while it starts."""
    python = (_python_in(python) or python) if os.path.isdir(python) else python
    try:
        child = Child([python, facts.__file__])
    except (OSError, ValueError) as error:
        raise wrong_call(f"cannot run the interpreter {python}: {getattr(error, 'strerror', error)}") from None
    meanwhile()
    finished = child.wait(_START_SECONDS)
    _, mark, rest = finished.output.rpartition(facts.MARK)
    if not mark:
        said = finished.output.strip().rpartition("\n")[2][:300]
        problem = f"did not answer in {_START_SECONDS} s" if finished.status is None else f"said: {said or 'nothing'}"
        raise wrong_call(f"{python} is not a working Python 3.8 or later; it {problem}")
    interpreter = Interpreter(**ast.literal_eval(rest.partition("\n")[0].strip()))
    if interpreter.version < (3, 8):
        raise wrong_call(f"{python} is Python {interpreter.release}; 3.8 is the oldest that can be examined")
    return interpreter


def this_process() -> Interpreter:
    return Interpreter(**facts.gather())  # type: ignore[arg-type]
