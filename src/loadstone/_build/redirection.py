"""What a redirected process is told by the one that started it, and what it tells in return.

One variable carries it, so that it reaches every process that a build starts.
"""

from __future__ import annotations

import importlib.util
import json
import os
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

from loadstone._host.inside import STARTUP_FOLDER
from loadstone._system import settings

_BORROWED = ("loadstone", "packaging")


class Redirection(NamedTuple):
    arch_list: str = ""  # TORCH_CUDA_ARCH_LIST as the user had it, which a setup.py may overwrite
    as_is: bool = False  # the package's own flags stand
    shown_gpus: tuple[int, ...] = ()  # torch is to answer that the machine has these
    objects: str = ""  # where setuptools builds keep their objects, in place of the project's `build`
    events: str = ""  # the file to which progress and failures are told
    project: str = ""  # how the user would name the folder that the build runs in, or runs in a copy of

    def variables(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Those to add to `environ`. The interpreter need not have loadstone or Ninja."""
        borrowed = {name: _folder_that_holds(name) for name in _BORROWED}
        import_folders = dict.fromkeys([STARTUP_FOLDER, *settings.PYTHONPATH.folders(environ)])
        programs = dict.fromkeys([*settings.PATH.folders(environ), *_ninjas_folder()])
        return {
            settings.REDIRECT.name: json.dumps({**self._asdict(), "borrowed": borrowed}),
            settings.PYTHONPATH.name: os.pathsep.join(import_folders),
            settings.PATH.name: os.pathsep.join(programs),
        }

    def tell(self, kind: str, value: Any) -> None:
        if self.events:
            with open(self.events, "ab", buffering=0) as file:
                file.write(json.dumps([kind, value]).encode() + b"\n")


def current() -> Redirection | None:
    """None in a process that is not redirected."""
    text = settings.REDIRECT.text()
    if not text:
        return None
    fields = json.loads(text)
    return Redirection(**{name: fields[name] for name in Redirection._fields})


def say(line: str) -> None:
    """To whoever waits: on standard error, and as progress to the process that started this one."""
    print(f"loadstone: {line}", file=sys.stderr)
    if told := current():
        told.tell("progress", line)


def for_a_command(environ: Mapping[str, str], *, as_is: bool) -> dict[str, str]:
    """The variables to add. An isolated build would lose the redirect, and the installed torch too."""
    variables = Redirection(settings.TORCH_CUDA_ARCH_LIST.text(environ), as_is).variables(environ)
    without_isolation = {
        settings.PIP_NO_BUILD_ISOLATION: "0",  # pip reads it as the value of "build isolation"
        settings.UV_NO_BUILD_ISOLATION: "1",
    }
    return variables | {each.name: value for each, value in without_isolation.items() if each.get(environ) is None}


def _folder_that_holds(package: str) -> str:
    return os.path.dirname(os.path.dirname(str(importlib.import_module(package).__file__)))


def _ninjas_folder() -> list[str]:
    if importlib.util.find_spec("ninja") is None:
        return []
    return list(filter(None, [getattr(importlib.import_module("ninja"), "BIN_DIR", "")]))
