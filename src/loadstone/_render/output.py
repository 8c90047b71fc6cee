"""Writing to a stream of any encoding, with colour only on a terminal."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TextIO

from loadstone._report.model import SCHEMA, Report
from loadstone._report.text import Line, printable

_COLOURS = {"error": "1;31", "warning": "1;33", "note": "1;36", "ok": "1;32", "fix": "32", "command": "1", "quiet": "2"}


def _has_colour(stream: TextIO) -> bool:
    # Windows Terminal sets WT_SESSION; the old console would print the escapes as they are.
    understood = os.environ.get("TERM") != "dumb" and (sys.platform != "win32" or "WT_SESSION" in os.environ)
    return understood and stream.isatty() and not os.environ.get("NO_COLOR")


def write_lines(lines: Iterable[Line], stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    colours, encoding = _COLOURS if _has_colour(stream) else {}, stream.encoding or "utf-8"
    for role, text in lines:
        text = printable(text).encode(encoding, "backslashreplace").decode(encoding)
        stream.write(f"\x1b[{colours[role]}m{text}\x1b[0m\n" if role in colours else text + "\n")


def write_markdown(lines: Iterable[str]) -> None:
    write_lines(("plain", line) for line in lines)


def write_result(form: str, fields: Mapping[str, object], lines: Sequence[str]) -> None:
    """For a result that is no report."""
    if form == "json":
        write_json(fields)
    elif form == "markdown":
        from loadstone._render import markdown, masking

        write_markdown(markdown.fenced(map(masking.masker("\n".join(lines)), lines)))
    else:
        write_lines(("plain", line) for line in lines)


class Progress:
    """One line that rewrites itself, on a terminal only."""

    def __init__(self) -> None:
        self._is_on = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._width = 0

    def show(self, done: int, total: int, what: str) -> None:
        if self._is_on:
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            self._write(ascii(f"[{done}/{total}] {what}")[1:-1][: columns - 1])

    def clear(self) -> None:
        if self._width:
            self._write("")

    def _write(self, text: str) -> None:
        sys.stderr.write(f"\r{text:{self._width}}\r")
        sys.stderr.flush()
        self._width = len(text)


def write_json(result: Report | Mapping[str, object], **more: object) -> None:
    import json

    fields = dataclasses.asdict(result) if isinstance(result, Report) else result
    sys.stdout.write(json.dumps({"schema": SCHEMA, **fields, **more}, indent=2) + "\n")
