"""`run`: explaining a command that has just failed on this machine."""

from __future__ import annotations

import io
import shutil
import signal
from collections.abc import Sequence
from dataclasses import replace

from loadstone._commands.explain import explain
from loadstone._commands.options import Options
from loadstone._commands.why_path import why_path
from loadstone._host.host import Host
from loadstone._host.interpreter import examine
from loadstone._logs.reading import decoded
from loadstone._report.errors import UsageError
from loadstone._report.model import Report
from loadstone._system import shell
from loadstone._system.passthrough import Ran

_LOADERS_STATUSES = (127, 0xC0000135, 0xC0000139, 0xC000007B)


def interpreter_of(command: Sequence[str]) -> str | None:
    """The command's own Python, which the user has just chosen to run."""
    program = shutil.which(command[0])
    name = (program or "").replace("\\", "/").rpartition("/")[2].lower()
    return program if name.startswith(("python", "pypy")) and "config" not in name else None


def explain_run(command: Sequence[str], ran: Ran, python: str) -> Report:
    target = shell.command(*command)
    if ran.status == 0:
        return Report(target, None, "ok")
    program = shutil.which(command[0])
    if program is not None and ran.status in _LOADERS_STATUSES:
        report = why_path(Host(examine(python)), program, Options())
        if report.verdict == "fails":
            return replace(report, target=target)
    # A death that printed nothing is put in the words that a shell would use.
    ending = "SIGILL" if ran.status in (-signal.SIGILL, 128 + signal.SIGILL) else f"exit code: {ran.status:#x}"
    try:
        pieces = [*decoded(io.BytesIO(ran.output))]
    except UsageError:  # its output is binary
        pieces = [ran.output[-(1 << 20) :].decode("ascii", "replace")]
    return explain([*pieces[:-1], "".join(pieces[-1:]) + f"\n{ending}\n"], target, python)
