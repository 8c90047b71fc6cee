"""A report's libraries as a tree, and its plan as lines."""

from __future__ import annotations

from collections.abc import Iterator

from loadstone._report.model import Library, Report
from loadstone._report.text import Line

_DEEPEST_INDENT = 40


def tree_lines(report: Report) -> Iterator[Line]:
    """Each library once, under the first file that needs it."""
    below: dict[str | None, list[Library]] = {}
    shown: set[str | None] = set()
    for library in report.libraries:
        below.setdefault(next((user for user in library.needed_by if user in shown), None), []).append(library)
        shown.add(library.path)
    pending = [(library, 0) for library in reversed(below.pop(None, []))]
    while pending:
        library, depth = pending.pop()
        indent = "  " * min(depth, _DEEPEST_INDENT)
        if library.path is None and library.found_by != "not-found":
            yield "quiet", f"{indent}{library.name} [{library.found_by}]"
        elif library.path is None:
            yield "error", f"{indent}{library.name} => not found"
            yield from (("quiet", f"{indent}    tried {path}") for path in library.tried)
        else:
            yield "plain", f"{indent}{library.name} => {library.path} [{library.found_by}]"
            pending += [(needed, depth + 1) for needed in reversed(below.pop(library.path, []))]
    if report.libraries:
        yield "plain", ""


def plan_lines(report: Report) -> Iterator[Line]:
    for step in report.plan:
        yield "plain", " ".join(filter(None, (step.action, step.scope, step.what)))
