"""Making one precompiled header, in a process of its own at the lowest priority."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence

from loadstone._builder import store
from loadstone._builder.description import digest
from loadstone._builder.inputs import Inputs, dependencies
from loadstone._builder.precompiled.shelf import (
    FACTS,
    FAILED,
    HEADER,
    NAME,
    PREBUILT,
    Job,
    flags_to_use,
    newest,
    resource,
)
from loadstone._host import machine
from loadstone._system.child import run
from loadstone._system.files import flush, read_text, write_atomically
from loadstone._system.locks import Lock

_USUAL_BYTES = 1100 * 10**6
_MEMORY, _DISK = 6 << 30, 5 << 30  # it takes 3.3 GB at its peak, and must leave room for the user's work
_SECONDS = 1800
_WITH_AUTOGRAD = re.compile(r"<torch/(?:extension|torch|all|script)\.h>")
_KEEP = "__attribute__((used)) static auto loadstone_keep = &loadstone_warm_up::bind;\n"
_TRIAL = """
struct Trial : torch::autograd::Function<Trial> {
  static at::Tensor forward(torch::autograd::AutogradContext*, at::Tensor x, int64_t n) { return x * n; }
  static torch::autograd::variable_list backward(torch::autograd::AutogradContext*, torch::autograd::variable_list g) {
    return g;
  }
};
at::Tensor trial(at::Tensor x, int64_t n) { return Trial::apply(x, n); }
TORCH_LIBRARY(trial, m) { m.def("trial", trial); }
#ifdef PYBIND11_VERSION_MAJOR
PYBIND11_MODULE(trial, m) { m.def("trial", trial); }
#endif
"""


def _succeeds(*command: str) -> bool:
    return run(command, _SECONDS).status == 0


def _write(name: str, text: str) -> str:
    write_atomically(name, text.encode("utf-8", "surrogateescape"))
    return name


def _make_room(job: Job) -> bool:
    """The least recently used go first, and those in use stay."""
    others = sorted((e for e in store.entries(job.root) if e.name == NAME), key=lambda entry: entry.last_used)
    total = sum(entry.bytes for entry in others) + _USUAL_BYTES
    for entry in others:
        if total > job.most_bytes and entry.bytes > 1 << 20 and store.remove(entry):
            total -= entry.bytes
    memory = machine.free_memory()
    return total <= job.most_bytes and shutil.disk_usage(job.root).free > _DISK and (memory is None or memory > _MEMORY)


class _Maker:
    def __init__(self, job: Job, entry: store.Entry) -> None:
        self._job = job
        self._entry = entry

    def _header(self, text: str) -> str:
        self._entry.write_inline(HEADER, text)  # clang looks for it again at each use
        return self._entry.inline_path(HEADER, text)

    def _compile(self, text: str, output: str, *flags: str) -> bool:
        return _succeeds(*self._job.command, *flags, "-w", "-c", _write("source.cc", text), "-o", output)

    def _precompile(self, text: str, *flags: str) -> bool:
        files = ("-MD", "-MF", "headers.d", "-x", "c++-header", self._header(text), "-o", f"result/{HEADER}.gch")
        return _succeeds(*self._job.command, *flags, "-w", *files)

    def _passes(self, trial: str) -> bool:
        return self._compile(trial, "trial.o", *flags_to_use("result", self._job.family))

    def _with_plugin(self, warm: str) -> bool:
        compiler = self._job.command[0]
        if not _succeeds(compiler, "-shared", "-fPIC", resource("plugin.cc"), "-o", "plugin.so"):
            return False
        flags = ("-fplugin=./plugin.so", "--param", "ggc-min-heapsize=16000000")
        finish = "#pragma loadstone finish\n"
        # A compiler that lacks one of the plugin's functions shows that in a moment.
        if not self._precompile("#include <vector>\n" + finish, *flags):
            return False
        if not self._compile(warm + _KEEP, f"result/{PREBUILT}"):
            return False
        symbols = subprocess.run(["nm", "-P", f"result/{PREBUILT}"], capture_output=True, text=True, check=False).stdout
        _write("prebuilt.txt", "\n".join(re.findall(r"(?m)^(\S+) W ", symbols)))
        return self._precompile(warm + finish, *flags) and self._passes(_TRIAL)

    def make(self) -> bool:
        """Each way is tried on a real source, and the next is plainer."""
        job, has_autograd = self._job, _WITH_AUTOGRAD.search(self._job.text)
        warm = job.text + f'#include "{resource("warm_up.h")}"\n' if has_autograd else job.text
        if job.family == "gcc" and has_autograd and shutil.which("nm") and self._with_plugin(warm):
            return True
        if not self._compile("", f"result/{PREBUILT}"):
            return False
        if job.family == "clang" and self._precompile(warm, "-fpch-instantiate-templates") and self._passes(""):
            return True
        return self._precompile(job.text) and self._passes("")


def _facts(paths: Sequence[str], inputs: Inputs) -> dict[str, object]:
    defined, tested = set(), set()
    for path in paths:
        text = read_text(path).replace("\\\n", "")
        defined.update(re.findall(r"(?m)^\s*#\s*(?:define|undef)\s+(\w+)", text))
        tested.update(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\s*#\s*(?:el)?if(.*)", text))))
    return {"files": inputs.listed(paths), "absent": [], "defined": sorted(defined), "tested": sorted(tested)}


def main(arguments: Sequence[str]) -> None:
    job = Job(*json.loads(arguments[0]))
    os.nice(19)
    os.makedirs(job.root, 0o700, exist_ok=True)
    if Lock(os.path.join(job.root, "precompiling.lock")).take() != "taken":
        return
    entry = store.Entry(job.root, NAME, job.key)
    if newest(entry, Inputs())[1] is not None:
        return
    shutil.rmtree(entry.path("results"), ignore_errors=True)  # made from headers that have changed
    if not _make_room(job):
        return
    entry.open()
    with entry.building() as work:
        os.chdir(work)
        os.mkdir("result")
        started = time.time_ns()
        if not _Maker(job, entry).make():
            if shutil.disk_usage(job.root).free > _DISK:
                _write(entry.path(FAILED), "")
            return
        inputs = Inputs()
        paths = [path for path in dependencies(read_text("headers.d")) if not path.startswith(entry.folder)]
        if not inputs.changed_since(started, Inputs(), paths):
            facts = _facts(paths, inputs)
            _write(f"result/{FACTS}", json.dumps(facts))
            flush(f"result/{PREBUILT}")
            entry.keep_result(digest(job.key, facts["files"]), os.path.join(work, "result", f"{HEADER}.gch"))
