"""Windows processes for the model: an interpreter's, a program's, and one on a machine that we cannot see."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence

from loadstone._binaries.base import Binary
from loadstone._binaries.reader import Binaries
from loadstone._host.finder import Finder, Root
from loadstone._host.interpreter import Interpreter
from loadstone._loaders.windows.process import WindowsProcess
from loadstone._loaders.windows.search import Machine, is_visual_cxx_runtime
from loadstone._system.files import working_directory


def machine_of(python: Interpreter, environ: Mapping[str, str]) -> Machine:
    settings = (setting.partition("=") for setting in environ.get("WINEDLLOVERRIDES", "").lower().split(";"))
    refused = {
        f"{name.removesuffix('.dll')}.dll"
        for names, _, mode in settings
        if "b" not in mode
        for name in names.split(",")
    }
    return Machine(
        windows_folder=os.path.realpath(environ.get("SYSTEMROOT") or environ.get("WINDIR") or "C:\\Windows"),
        known_dlls=frozenset(python.known_dlls),
        path=[entry.strip('"') for entry in environ.get("PATH", "").split(";") if entry],
        working_directory=working_directory(),
        refused_builtins=frozenset(refused),
    )


def interpreters_process(
    python: Interpreter, program: Binary, environ: Mapping[str, str], binaries: Binaries
) -> WindowsProcess:
    machine = machine_of(python, environ)._replace(dll_directory=python.dll_directory)
    process = WindowsProcess(machine, program.architecture, python.program, binaries)
    process.adopt(python.mapped)
    for folder in python.added_directories:
        process.add_directory(folder)
    return process


def unseen_process(target: Binary, search: Sequence[str], binaries: Binaries) -> WindowsProcess:
    """Each folder under `search` that has a DLL counts as searched, in any order of search."""
    files = Finder(Root(folder, 8, False) for folder in search).everything()
    folders = list(
        dict.fromkeys([*search, *(os.path.dirname(copy.path) for copy in files if copy.path.lower().endswith(".dll"))])
    )

    def assumes(name: str) -> bool:
        return (
            is_visual_cxx_runtime(name)
            or re.fullmatch(r"(?i)python3\d*t?\.dll|nvcuda\.dll|nvml\.dll", name) is not None
        )

    return WindowsProcess(Machine(path=folders), target.architecture, target.file.path, binaries, assumes=assumes)
