"""Prints what loadstone must know of an interpreter. Run as a script, it imports nothing that loads a library."""

from __future__ import annotations

import _imp
import os
import sys

MARK = "loadstone-facts:"


def mapped_files() -> list[str]:
    """The files whose code this process has mapped. Empty where there is no /proc."""
    rows = [line.split(None, 5) for line in _read("/proc/self/maps").splitlines()]
    return list(
        dict.fromkeys(os.fsdecode(row[5]) for row in rows if len(row) == 6 and b"x" in row[1] and b"/" in row[5])
    )


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def _starting_environ() -> dict[str, str]:
    """The loader reads its variables once, at the start; later changes to them do nothing."""
    pairs = [os.fsdecode(entry).partition("=") for entry in _read("/proc/self/environ").split(b"\0") if entry]
    return {name: value for name, _, value in pairs} or dict(os.environ)


def gather() -> dict[str, object]:
    program = "/proc/self/exe"
    return {
        "executable": sys.executable,
        "program": os.path.realpath(program if os.path.exists(program) else sys.executable),
        "version": tuple(sys.version_info[:3]),
        "platform": sys.platform,
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "stdlib": os.path.dirname(os.__file__),
        "path": [entry for entry in sys.path if isinstance(entry, str)],
        "suffixes": list(_imp.extension_suffixes()),
        "dlopen_flags": sys.getdlopenflags() if hasattr(sys, "getdlopenflags") else 0,
        "environ": _starting_environ(),
        "mapped": mapped_files(),
    }


def act_as_dash_c() -> None:
    """Give this script the sys.path of `python -c`."""
    if sys.path and os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(__file__)):
        sys.path[0] = ""


if __name__ == "__main__":
    act_as_dash_c()
    print("\n" + MARK + ascii(gather()))
