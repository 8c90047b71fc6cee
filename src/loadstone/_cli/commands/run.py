"""`loadstone run`"""

from __future__ import annotations

import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace

from loadstone._cli import arguments, exit_status

TYPE_CHECKING = False
if TYPE_CHECKING:
    from loadstone._host.witnessing import Event
    from loadstone._report.model import Report
    from loadstone._system.passthrough import Ran

NAME = "run"
SUMMARY = "run a command unchanged, and explain a load or build that fails in it"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE", help="also write the report there, as JSON")
    parser.add_argument(
        "--python", dest="named_python", metavar="PATH", help="the interpreter to examine (default: the command's)"
    )
    parser.add_argument(
        "--sanitize", action="store_true", help="after an illegal memory access, rerun under compute-sanitizer"
    )
    parser.add_argument(
        "--redirect", action="store_true", help="replace torch's builder by ours in each of its Pythons"
    )
    parser.add_argument("--as-is", action="store_true", help="with --redirect, mend nothing")
    arguments.add_verbose(parser)
    parser.add_argument("words", metavar="-- COMMAND", nargs=REMAINDER, help="the command and its arguments")
    parser.set_defaults(python=None)  # `main` fills this in, and the command's own interpreter outranks it


def handle(args: Namespace) -> int:
    from loadstone._cli.common import write_error
    from loadstone._host.witnessing import witnessing
    from loadstone._report.errors import UsageError, wrong_call
    from loadstone._system import native_processes

    command = args.words
    if command[:1] == ["--"]:
        command = command[1:]
    if not command:
        raise wrong_call("name the command to run: loadstone run -- COMMAND...")
    if args.report and not os.access(os.path.dirname(os.path.abspath(args.report)), os.W_OK):
        raise wrong_call(f"cannot write the report to {args.report}")
    if args.as_is and not args.redirect:
        raise wrong_call("--as-is goes with --redirect")
    if args.redirect:
        from loadstone._build import redirection

        os.environ.update(redirection.for_a_command(os.environ, as_is=args.as_is))
    with witnessing(command, is_redirected=args.redirect) as events:
        ran = _run(command)
    if not ran.interrupted or args.report:
        try:
            report = _explain(command, ran, events, args)
            if not (args.redirect and _has_shown(ran, report)):
                _show(report)
            if args.report:
                _save(report, args.report)
        except (UsageError, OSError) as error:  # the command's status counts, whatever becomes of the diagnosis
            write_error(str(error))
    return native_processes.end_as(ran.status)


def _run(command: list[str]) -> Ran:
    from loadstone._cli.common import write_error
    from loadstone._system.passthrough import Ran, run_through

    try:
        return run_through(command)
    except OSError as error:
        write_error(f"cannot run {command[0]}: {error.strerror}")
        if isinstance(error, FileNotFoundError):
            return Ran(exit_status.COMMAND_NOT_FOUND, output=b"", interrupted=False)
        return Ran(exit_status.CANNOT_EXECUTE, output=b"", interrupted=False)


def _explain(command: list[str], ran: Ran, events: list[Event], args: Namespace) -> Report:
    from loadstone._cli.common import write_progress
    from loadstone._diagnosis.explain.caught import caught_failures
    from loadstone._diagnosis.explain.command import explain_run, interpreter_of
    from loadstone._diagnosis.explain.sanitizer import sanitized
    from loadstone._host.interpreter import active_python
    from loadstone._report.cause import Cause

    python = args.named_python or interpreter_of(command) or args.python or active_python()
    report = explain_run(command, ran, python, caught=lambda: caught_failures(events, args.named_python))
    if args.sanitize and any(finding.cause == Cause.KERNEL_FAULT for finding in report.findings):
        write_progress("loadstone: running it again under compute-sanitizer")
        return sanitized(command, report, python)
    return report


def _has_shown(ran: Ran, report: Report) -> bool:
    """Our builder, inside the command, prints its own findings."""
    from loadstone._report.text import label_of

    new = [finding for finding in report.findings if label_of(finding).encode() not in ran.output]
    are_only_alternatives = all(finding.confidence == "possible" for finding in new)
    return len(new) < len(report.findings) and are_only_alternatives


def _show(report: Report) -> None:
    """Standard output is the command's alone."""
    from loadstone._render import output
    from loadstone._report.text import finding_lines, report_lines

    if report.findings and report.verdict == "ok":
        lines = [line for finding in report.findings for line in finding_lines(finding)]
        output.write_lines([("plain", ""), *lines, ("quiet", report.assumptions[0])], sys.stderr)
    elif report.findings:
        output.write_lines([("plain", ""), *report_lines(report)], sys.stderr)


def _save(report: Report, path: str) -> None:
    from contextlib import redirect_stdout

    from loadstone._render import output

    with open(path, "w", encoding="utf-8") as file, redirect_stdout(file):
        output.write_json(report)
