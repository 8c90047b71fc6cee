"""A report as plain text: what an exception says, and what the terminal colours."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from loadstone._report.model import Finding, Report

Role = Literal["error", "warning", "note", "ok", "fix", "command", "quiet", "plain"]
Line = tuple[Role, str]

_LONGEST_LINE = 2000
_VERDICTS: dict[str, tuple[Role, str]] = {
    "ok": ("ok", "ok: {} loads"),
    "fails": ("error", "fails: {}"),
    "unknown": ("warning", "unknown: {}"),
}


def printable(text: str) -> str:
    """Spell out whatever a terminal would act on: escapes, line breaks, direction marks, stray bytes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _spelled(char) for char in text)


def _spelled(char: str) -> str:
    if 0xDC80 <= ord(char) <= 0xDCFF:  # a byte that was not UTF-8
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode("ascii")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def listed(items: Iterable[str], limit: int = 4) -> str:
    unique = list(dict.fromkeys(items))
    shown = ", ".join(unique[:limit])
    return shown if len(unique) <= limit else f"{shown} and {len(unique) - limit} more"


def finding_lines(finding: Finding) -> Iterator[Line]:
    doubt = "" if finding.confidence == "certain" else f" ({finding.confidence})"
    yield finding.severity, f"{finding.severity}[{finding.cause}]{doubt}: {finding.summary}"
    yield "plain", ""
    for fact in finding.evidence:
        yield "plain", "  " + (fact if len(fact) <= _LONGEST_LINE else fact[:_LONGEST_LINE] + " [cut]")
    if finding.evidence:
        yield "plain", ""
    for index, fix in enumerate(finding.fixes):
        yield "fix", f"  {'or' if index else 'fix'} ({fix.proof}): {fix.summary}"
        if fix.command:
            yield "command", f"      {fix.command}"
    yield "quiet", f"  more: loadstone causes {finding.cause}"
    yield "plain", ""


def report_lines(report: Report) -> Iterator[Line]:
    for package, findings in groupby(report.findings, lambda finding: finding.package):
        if package is not None:
            yield from (("command", f"== {package}"), ("plain", ""))
        for finding in findings:
            yield from finding_lines(finding)
    role, template = _VERDICTS[report.verdict]
    yield role, template.format(report.target)
    for assumption in report.assumptions:
        yield "quiet", f"  {assumption}"


def report_text(report: Report) -> str:
    return "\n".join(printable(text) for _, text in report_lines(report))
