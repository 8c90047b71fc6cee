"""A report's libraries as a Mermaid graph, in which the way to each fault stands out."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator

from loadstone._report.model import Library, Report
from loadstone._report.text import printable

_MOST_NODES, _MOST_SOUND, _LONGEST_LABEL = 40, 10, 60


def _at_fault(report: Report, library: Library) -> bool:
    errors = [finding for finding in report.findings if finding.severity == "error"]
    if library.path is None:
        return library.found_by == "not-found" and bool(errors)
    name = os.path.basename(library.path)
    if any(finding.subject in (library.name, name) for finding in errors):
        return True
    # A finding about a symbol begins its evidence with the file that lacks it.
    names = {other.name for other in report.libraries}
    firsts = [finding.evidence[0] + " " for finding in errors if finding.evidence and finding.subject not in names]
    return any(f"{name} " in fact.partition(" needs ")[0] + " " for fact in firsts)


def _label(text: str) -> str:
    """Mermaid reads Markdown and HTML in a label, so all but letters and digits go as entities."""
    text = printable(text)
    text = text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 3] + "..."
    return "".join(char if char.isascii() and (char.isalnum() or char in " .") else f"#{ord(char)};" for char in text)


def graph_lines(report: Report, mask: Callable[[str], str]) -> Iterator[str]:
    libraries = report.libraries
    index = {library.path: number for number, library in reversed(list(enumerate(libraries))) if library.path}
    parents = {
        number: next((index[user] for user in library.needed_by if index.get(user, number) < number), None)
        for number, library in enumerate(libraries)
    }
    faulty = [number for number, library in enumerate(libraries) if _at_fault(report, library)]
    failing: dict[int, None] = {}
    for number in faulty:
        link: int | None = number
        while link is not None and len(failing) < _MOST_NODES:
            failing[link], link = None, parents[link]
    said = " ".join(fact for finding in report.findings for fact in finding.evidence)
    near = []
    for number, library in enumerate(libraries):
        user = next((index[path] for path in library.needed_by if index.get(path) in failing), None)
        if number not in failing and user is not None:
            parents[number] = user
            if f"{library.name} (" in said and user in faulty:  # the library that lacks the symbol
                failing[number] = None
        near += [number] if number not in failing and (user is not None or not failing) else []
    shown = sorted([*failing, *near[:_MOST_SOUND]])
    yield "graph LR"
    for number in shown:
        library = libraries[number]
        label = _label(mask(library.name)) + (" #40;not found#41;" if library.found_by == "not-found" else "")
        style = ":::fault" if number in faulty else ":::way" if number in failing else ""
        yield f'  n{number}["{label}"]{style}'
    edges = [(parents[number], number) for number in shown if parents[number] in shown]
    yield from (f"  n{parent} {'==>' if child in failing else '-->'} n{child}" for parent, child in edges)
    if len(shown) < len(libraries):
        yield f'  rest(["{len(libraries) - len(shown)} more, not drawn"])'
    yield "  classDef fault fill:#cf222e,stroke:#82071e,color:#fff"
    yield "  classDef way stroke:#cf222e,stroke-width:3px"
    if red := [str(number) for number, (_, child) in enumerate(edges) if child in failing]:
        yield f"  linkStyle {','.join(red)} stroke:#cf222e"
