"""Sources that compile in a moment, and helpers that build them with a real torch."""

import json
import time
from contextlib import suppress
from pathlib import Path

from lab import MODULE, SOURCE, run

PRELUDE = "import os, loadstone\nfrom loadstone.cpp_extension import *\n"
CATCH = "try:\n    {}\nexcept RuntimeError as e:\n    print(e.report.findings[0].cause)"
PROGRAM = '#include <c10/core/ScalarType.h>\n#include <c10/core/Device.h>\n#include <iostream>\nint main() { std::cout << c10::Device("cpu"); }'


def module(prelude="", answer="42", name="m"):
    return MODULE.format(name=name, prelude=prelude, answer=answer, init="")


def build(env, *arguments, variables=None, **options):
    """`loadstone build`, which imports no torch, and so is quick."""
    command = [env.python, "-m", "loadstone", "build", "--json", *arguments]
    return json.loads(run(*command, check=False, env={"PYTHONPATH": SOURCE, **(variables or {})}, **options).stdout)


def first(result):
    return result["findings"][0]


def objects(cache, name="*"):
    """Those of the user's sources, the newest last."""
    return sorted(cache.glob(f"builds/{name}-*/objects/*-*.o"), key=lambda path: path.stat().st_mtime_ns)


def wait_for_precompiling(cache, unless=lambda: False):
    """The process that does it names the cache in its arguments."""
    deadline = time.monotonic() + 1500
    while not unless() and any(b"precompiled.making" in line and bytes(cache) in line for line in _command_lines()):
        assert time.monotonic() < deadline
        time.sleep(0.5)


def _command_lines():
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            yield path.read_bytes()
