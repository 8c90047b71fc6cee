"""Real loads in a child process, and what was seen of them."""

from __future__ import annotations

import ast
import os
import re
import signal
import tempfile
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from loadstone._host.host import Host
from loadstone._report.model import Step
from loadstone._system.child import run
from loadstone._system.files import canonical, read_text

_SCRIPT = os.path.join(os.path.dirname(__file__), "inside", "trial.py")
_GRACE_SECONDS = 1  # between the child's dump of where it is stuck and its end


class Job(NamedTuple):
    kind: Literal["name", "extension", "library"]
    name: str | None = None
    path: str | None = None
    flags: int | None = None


class Load(NamedTuple):
    kind: str  # "import", "init" (a module's second phase), "library" (ctypes), "native" (a call from C)
    path: str
    module: str | None
    flags: int
    directories: Sequence[str] = ()  # those that AddDllDirectory had added by then
    error: str | None = None
    finished: bool = False
    mapped: Sequence[str] = ()  # the process's files, just after a failure


class Observation:
    def __init__(self, status: int | None, output: str, seconds: float) -> None:
        self.status = status
        self.output = output
        self.seconds = seconds
        self.loads: list[Load] = []
        self.absent: dict[str, Sequence[str]] = {}  # modules that were not found, and the folders looked in
        self.raised: Sequence[str] = ()  # the exception that ended the load, then those behind it
        self.missing_module: str | None = None
        self.finished = False
        self.mapped: Sequence[str] = ()
        self.frameworks: Sequence[str] = ()
        self.package_path: Sequence[str] = ()

    @property
    def succeeded(self) -> bool:
        return self.finished and not self.raised

    @property
    def ending(self) -> str:
        """How the load went wrong, in a few words."""
        if self.raised:
            return self.raised[0].strip()
        if self.status is None:
            return f"it was still running after {self.seconds:g} s"
        if self.status < 0 and -self.status in signal.valid_signals():
            return f"the process died of {signal.Signals(-self.status).name}"
        return f"the process ended with status {self.status:{'#x' if self.status > 0xFFFF else 'd'}}"


def try_in_python(
    host: Host, job: Job, plan: Sequence[Step], environ: Mapping[str, str], seconds: float
) -> Observation:
    with tempfile.TemporaryDirectory(prefix="loadstone-") as folder:
        events, job_file = os.path.join(folder, "events"), os.path.join(folder, "job")
        steps = [(step.action, step.what, step.scope) for step in plan]
        with open(job_file, "w", encoding="ascii") as file:
            file.write(ascii({**job._asdict(), "plan": steps, "events": events, "seconds": seconds}))
        # glibc's own account shows the loads that C code makes, which Python never hears of.
        env = {**os.environ, **environ, "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": os.path.join(folder, "debug")}
        finished = run([host.python.executable, _SCRIPT, job_file], seconds + _GRACE_SECONDS, env)
        seen = Observation(finished.status, finished.output, seconds)
        _read_events(read_text(events, 64 << 20), seen)
        logs = [read_text(os.path.join(folder, name)) for name in os.listdir(folder) if name.startswith("debug.")]
    seen.loads = _with_native_loads(seen.loads, max(logs, key=len, default=""), seen.mapped)
    return seen


def _read_events(text: str, seen: Observation) -> None:
    loads: dict[int, Load] = {}
    for line in text.split("\n")[:-1]:
        event, *rest = ast.literal_eval(line)
        if event == "begin":
            loads[rest[0]] = Load(*rest[1:])
        elif event == "end":
            loads[rest[0]] = loads[rest[0]]._replace(error=rest[1], finished=True, mapped=rest[2])
        elif event == "absent":
            seen.absent[rest[0]] = rest[1]
        elif event == "raised":
            seen.raised, seen.missing_module = rest
        elif event == "done":
            seen.finished = True
            seen.mapped, seen.frameworks, seen.package_path, directories = rest
            # torch calls LoadLibrary itself, and names the file in its error.
            for error in seen.raised:
                if named := re.search(r'Error loading "(.+?)" or one of its', error):
                    loads[-1] = Load("library", named[1], None, 0x1100, directories, error, True, seen.mapped)
    seen.loads = [
        load._replace(path=canonical(load.path)) if os.path.isabs(load.path) else load for load in loads.values()
    ]


def _with_native_loads(loads: list[Load], log: str, mapped: Sequence[str]) -> list[Load]:
    """Add each load by path that only the loader's log shows, after the load that came before it."""
    position = {load.path: index for index, load in reversed(list(enumerate(loads)))}
    held, latest = set(mapped), -1
    ordered: list[tuple[int, Load]] = list(enumerate(loads))
    for name in re.findall(r"\tfile=(.*/.*) \[0\];  dynamically loaded by ", log):
        path = canonical(name)
        if path in position:
            latest = max(latest, position[path])
        elif os.path.isfile(path):
            position[path] = latest
            opened = os.path.realpath(path) in held or f"\topening file={name} [0]" in log
            ordered.append((latest, Load("native", path, None, 0, (), None if opened else "dlopen failed", True)))
    return [load for _, load in sorted(ordered, key=lambda pair: pair[0])]


def try_in_loader(loader: str, program: str, environ: Mapping[str, str], seconds: float) -> Observation:
    """Have glibc's loader map and bind a program, and stop before any of its code runs."""
    env = {**environ, "LD_TRACE_LOADED_OBJECTS": "1", "LD_WARN": "1"}
    finished = run([loader, os.path.realpath(program)], seconds, env)
    seen = Observation(finished.status, finished.output, seconds)
    trouble = r"=> not found|undefined symbol|version `.*' not found|error while loading|symbol .* not defined"
    seen.raised = [line.strip() for line in finished.output.splitlines() if re.search(trouble, line)]
    seen.finished = finished.status == 0
    return seen
