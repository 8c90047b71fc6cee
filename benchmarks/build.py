"""torch's `load` beside ours, from the call to a loaded module: a first build, edits, and nothing changed.

The sources are built in a copy of their folder, each time in a new process, and the first one is edited. An edit adds a
function, which is called after the load. torch's `use_pch=True` writes into torch's own folder; that file is removed
afterwards.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from measure import Usage, once, print_row, read_torch

ROOT = Path(__file__).resolve().parent.parent
TORCH = "torch"
WITH_PCH = "torch-pch"
OURS = "loadstone"
UNCHANGED_ROUNDS = 5
ADDED = '\nextern "C" __attribute__((visibility("default"))) int added() {{ return {}; }}\n'
TIMED = """
import ctypes, json, os, sys, time, timeit, torch
builder, sources, keywords, edit, kernel_edit, check, calls = json.loads(sys.argv[1])
if torch.cuda.is_available():
    torch.cuda.init()
start = time.perf_counter()
if builder == "loadstone":
    from loadstone.cpp_extension import load
else:
    from torch.utils.cpp_extension import load, load_inline
if "pch" in builder:
    folders = [os.path.dirname(os.path.abspath(sources[0]))]
    m = load_inline("m", open(sources[0]).read(), extra_include_paths=folders, use_pch=True, **keywords)
else:
    m = load("m", sources, **keywords)
seconds = [time.perf_counter() - start]
assert ctypes.CDLL(getattr(m, "__file__", m)).added() == edit
assert eval(check), check
for setup, _, statement in (call.rpartition("; ") for call in calls):
    timer = timeit.Timer(statement, setup, globals=globals())
    number = timer.autorange()[0]
    seconds.append(min(timer.repeat(5, number)) / number)
print(json.dumps(seconds))
"""


def median(runs: list[Usage]) -> Usage:
    return Usage(statistics.median(run.seconds for run in runs), max(run.megabytes for run in runs))


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        shutil.copytree(options.folder, folder / "sources")
        self.edited = folder / "sources" / options.sources[0]
        self.original = self.edited.read_text()
        self.edits = 0
        self.kernel_edits = 0

    def load(self, builder: str, calls: tuple[str, ...] = ()) -> Usage:
        """Its output is the seconds that each of the `calls` takes."""
        options, cache = self.options, str(self.folder / builder)
        env = {"TORCH_EXTENSIONS_DIR": cache, "LOADSTONE_CACHE_DIR": cache, "TORCH_NO_COMPILER_WRAPPER": "1"}
        env |= {"PYTHONPATH": str(ROOT / "src"), "PYTHONDONTWRITEBYTECODE": ""}
        env["PATH"] = os.path.dirname(options.python) + os.pathsep + os.environ["PATH"]
        keywords = {"extra_cflags": options.cflag, "is_python_module": not options.library}
        job = json.dumps([builder, options.sources, keywords, self.edits, self.kernel_edits, options.check, calls])
        usage = once([options.python, "-c", TIMED, job], env=os.environ | env, cwd=self.folder / "sources")
        seconds, *of_calls = json.loads(usage.output.splitlines()[-1])
        return Usage(seconds, usage.megabytes, json.dumps(of_calls))

    def write(self) -> None:
        text = self.original
        if expression := self.options.in_kernel:
            text = text.replace(expression, f"{expression} + {self.kernel_edits}.f")
        self.edited.write_text(text + ADDED.format(self.edits))

    def edit(self) -> None:
        self.edits += 1
        self.write()

    def edit_kernel(self) -> None:
        self.kernel_edits += 1
        self.write()

    def without_a_pause(self, builder: str) -> list[Usage]:
        """A first build and the first edits. Its background work ends before anything else is timed."""
        runs = []
        start = time.monotonic()
        for _ in range(1 + self.options.first_edits):
            self.edit()
            runs.append(self.load(builder))
        if self.wait_for_header():
            print(f"a header was ready {time.monotonic() - start:.0f} s after the first build began", flush=True)
        return runs

    def first_rows(self) -> None:
        (our_first, *ours), (their_first, *theirs) = self.without_a_pause(OURS), self.without_a_pause(TORCH)
        print_row("the first build", their_first, our_first)
        if ours:
            print("our first edits, in seconds:", *(f"{run.seconds:.1f}" for run in ours))
            print_row(f"the best of the first {len(ours)} edits", median(theirs), min(ours))
            totals = [median(runs)._replace(seconds=sum(run.seconds for run in runs)) for runs in (theirs, ours)]
            print_row(f"the first {len(ours)} edits together", *totals)

    def wait_for_header(self) -> bool:
        """Whether one was being made."""
        was_making = False
        while subprocess.run(["pgrep", "-f", f"precompiled.making.*{self.folder}"], capture_output=True).stdout:
            was_making = True
            time.sleep(1)
        os.sync()
        return was_making

    def warm_up(self) -> None:
        """Sources that begin differently need a header each."""
        for _ in self.options.sources:
            self.edit()
            self.load(OURS)
            if not self.wait_for_header():
                break

    def row(self, title: str, prepare: Callable[[], None], rounds: int, peer: str = TORCH) -> None:
        """The order alternates, so that neither builder always has the warmer caches."""
        order = [peer, OURS]
        runs = {builder: [] for builder in order}
        for _ in range(rounds):
            prepare()
            for builder in order:
                runs[builder].append(self.load(builder))
            order.reverse()
        print_row(title, median(runs[peer]), median(runs[OURS]))

    def rows_of_calls(self) -> None:
        calls = tuple(self.options.call)
        theirs, ours = (json.loads(self.load(builder, calls).output) for builder in (TORCH, OURS))
        for call, their_seconds, our_seconds in zip(calls, theirs, ours, strict=True):
            print(f"{call}: {their_seconds * 1e6:.2f} microseconds, ours {our_seconds * 1e6:.2f}", flush=True)

    def row_with_torchs_pch(self) -> None:
        try:
            self.load(WITH_PCH)  # which makes its header
            self.row("a later edit, beside use_pch=True", self.edit, self.options.rounds, WITH_PCH)
        finally:
            remove = "import torch.utils.cpp_extension as c; c.remove_extension_h_precompiler_headers()"
            subprocess.run([self.options.python, "-c", remove], check=True)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has torch")
    parser.add_argument("folder")
    parser.add_argument("sources", nargs="+", help="relative to the folder")
    parser.add_argument("--first-edits", type=int, default=5, help="how many follow the first build with no pause")
    parser.add_argument("--rounds", type=int, default=3, help="of each later edit")
    parser.add_argument("--cflag", action="append", default=[])
    parser.add_argument("--library", action="store_true", help="it registers operators, and is no module")
    parser.add_argument("--use-pch", action="store_true", help="also torch's load_inline with that, for one C++ source")
    parser.add_argument("--in-kernel", metavar="TEXT", help="a float in a kernel, to which `kernel_edit` is added")
    parser.add_argument("--check", default="True", help="an expression over `m` that must hold after each load")
    parser.add_argument("--call", action="append", default=[], metavar="'SETUP; CALL'", help="code of `m` to time")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    once([options.python, "-m", "compileall", "-q", str(ROOT / "src")])  # as an installer does
    read_torch(options.python)
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        bench.first_rows()
        bench.warm_up()
        bench.row("a later edit", bench.edit, options.rounds)
        if options.in_kernel:
            bench.row("an edit to a kernel", bench.edit_kernel, options.rounds)
        bench.row("nothing changed", lambda: None, UNCHANGED_ROUNDS)
        if options.call:
            bench.rows_of_calls()
        if options.use_pch:
            bench.row_with_torchs_pch()


if __name__ == "__main__":
    main()
