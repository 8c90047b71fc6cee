"""The entry point, and the one place where errors become messages and exit statuses."""

from __future__ import annotations

import gc
import importlib
import os
import sys
from collections.abc import Sequence

from loadstone._cli.arguments import make_parser

_WRONG_CALL, _OUR_FAULT, _INTERRUPTED, _BROKEN_PIPE = 2, 4, 130, 141
_MODULES = {
    "build": "building",
    "flags": "building",
    "cache": "building",
    "explain": "explaining",
    "run": "explaining",
    "check": "auditing",
    "fix": "auditing",
}


def main(arguments: Sequence[str] | None = None, *, python: str | None = None) -> int:
    """`python` is the interpreter to examine where --python names none."""
    gc.set_threshold(200_000)  # symbol tables make many objects and no cycles
    options = make_parser().parse_args(arguments)
    from loadstone._cli import handlers
    from loadstone._report.errors import BuildError, UsageError

    module = importlib.import_module(f"loadstone._cli.{_MODULES.get(options.command, 'handlers')}")
    if getattr(options, "python", "") is None:
        options.python = python
    try:
        status: int = getattr(module, options.command)(options)
        sys.stdout.flush()
        return status
    except BuildError as error:
        return handlers.show(error.report, options, sys.stderr)
    except UsageError as error:
        return _fail(str(error), _WRONG_CALL, getattr(options, "format", "text"))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # else Python complains again as it exits
        return _BROKEN_PIPE
    except Exception as error:
        if os.environ.get("LOADSTONE_DEBUG"):
            raise
        message = f"a fault of loadstone's own: {type(error).__name__}: {error}. LOADSTONE_DEBUG=1 shows where"
        return _fail(message, _OUR_FAULT, getattr(options, "format", "text"))


def _fail(message: str, status: int, form: str) -> int:
    from loadstone._render import output

    output.write_lines([("error", f"loadstone: {message}")], sys.stderr)
    if form == "json":
        output.write_json({"error": message})
    return status
