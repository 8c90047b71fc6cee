"""Writing to a stream of any encoding, with colour only on a terminal."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Iterable, Mapping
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


def write_json(result: Report | Mapping[str, object]) -> None:
    import json

    fields = dataclasses.asdict(result) if isinstance(result, Report) else result
    sys.stdout.write(json.dumps({"schema": SCHEMA, **fields}, indent=2) + "\n")
