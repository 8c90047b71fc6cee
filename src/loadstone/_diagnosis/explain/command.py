"""`run`: explaining what a command has just printed on this machine, and how it ended."""

from __future__ import annotations

import io
import logging
import shutil
import signal
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from loadstone._diagnosis.explain.caught import Caught
from loadstone._diagnosis.explain.log import Origin, explain
from loadstone._diagnosis.explain.old_sources import UNDER_THE_REDIRECT
from loadstone._diagnosis.options import Options
from loadstone._diagnosis.why.path import why_path
from loadstone._host.host import Host
from loadstone._host.interpreter import examine
from loadstone._loaders import platforms
from loadstone._logs.causes.inference import base_name
from loadstone._logs.reading import PIECE, decoded
from loadstone._report.errors import UsageError
from loadstone._report.model import Finding, Fix, Report
from loadstone._system.passthrough import Ran

_log = logging.getLogger(__name__)

_LOADER_STATUSES = (
    127,  # glibc's
    0xC0000135,  # STATUS_DLL_NOT_FOUND
    0xC0000139,  # STATUS_ENTRYPOINT_NOT_FOUND
    0xC000007B,  # STATUS_INVALID_IMAGE_FORMAT
)
_ILLEGAL_INSTRUCTION_STATUSES = (-signal.SIGILL, 128 + signal.SIGILL)  # directly, and through a shell
_WENT_ON = "the command met this, went on, and exited with status 0"
_MAY_FOLLOW = "the command met this without printing it, and its failure may follow from it"


def interpreter_of(command: Sequence[str]) -> str | None:
    """The command's own Python, which the user has just chosen to run."""
    program = shutil.which(command[0])
    name = base_name(program or "").lower()
    if name.startswith(("python", "pypy")) and "config" not in name:
        return program
    return None


def explain_run(command: Sequence[str], ran: Ran, python: str, caught: Callable[[], Sequence[Caught]]) -> Report:
    """`caught` judges the errors that the command met, which is only done where they would be shown."""
    target = platforms.local().shell.command(*command)
    if ran.status == 0:
        return _with_the_command(_of_a_success(target, ran.output, python, caught()))
    program = shutil.which(command[0])
    if program is not None and ran.status in _LOADER_STATUSES:
        _log.debug("status %d may be the loader's, so %s is examined", ran.status, program)
        report = why_path(Host(examine(python)), program, Options())
        if report.verdict == "fails":
            return replace(report, target=target)
    pieces = _pieces_of(ran.output) or [""]
    pieces[-1] += f"\n{_ending(ran.status)}\n"
    report = explain(pieces, target, python, Origin.FAILED_HERE)
    if not report.findings and (earlier := _warnings(finding for each in caught() for finding in each.findings)):
        report = replace(report, findings=earlier, assumptions=(_MAY_FOLLOW, *report.assumptions))
    return _with_the_command(report)


def _with_the_command(report: Report) -> Report:
    """In place of the words that stand for it where only a log is known."""
    rerun = UNDER_THE_REDIRECT.fix(None).command or ""
    completed = f"{rerun.rpartition(' ')[0]} {report.target}"

    def complete(fix: Fix) -> Fix:
        if fix.command == rerun:
            return replace(fix, command=completed)
        return fix

    findings = (replace(finding, fixes=tuple(map(complete, finding.fixes))) for finding in report.findings)
    return replace(report, findings=tuple(findings))


def _of_a_success(target: str, output: bytes, python: str, caught: Sequence[Caught]) -> Report:
    """A command may catch a failed load or build, perhaps print it, and go on with a slower fallback."""
    for each in caught:  # more is known of these than their text says
        output = output.replace(each.message.encode(errors="replace"), b"")
    printed = explain(_pieces_of(output), target, python, Origin.SUCCEEDED_HERE)
    warnings = _warnings([*(finding for each in caught for finding in each.findings), *printed.findings])
    if not warnings:
        return Report(target, None, "ok")
    if not printed.findings:
        return Report(target, None, "ok", (_WENT_ON,), findings=warnings)
    return replace(printed, verdict="ok", findings=warnings, assumptions=(_WENT_ON, *printed.assumptions))


def _warnings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Each fault once."""
    by_fault: dict[tuple[str, str], Finding] = {}
    for finding in findings:
        by_fault.setdefault((finding.cause, finding.subject), replace(finding, severity="warning"))
    return tuple(by_fault.values())


def _pieces_of(output: bytes) -> list[str]:
    try:
        return list(decoded(io.BytesIO(output)))
    except UsageError:  # it is binary, and may still end with a message
        return [output[-PIECE:].decode("ascii", "replace")]


def _ending(status: int) -> str:
    """A death that printed nothing is put in the words that a shell would use."""
    if status in _ILLEGAL_INSTRUCTION_STATUSES:
        return "SIGILL"
    return f"exit code: {status:#x}"
