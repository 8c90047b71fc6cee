"""The first build of the example op, with torch's `load` and with ours, from the call to a loaded module.

Usage: python benchmarks/build.py PYTHON_WITH_TORCH [ROUNDS]
"""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIMED = """
import sys, time, torch
start = time.perf_counter()
from {builder} import load
load("softsign", [sys.argv[1]])
print(time.perf_counter() - start)
"""


def seconds(python: str, builder: str) -> float:
    with tempfile.TemporaryDirectory() as cache:
        env = {"TORCH_EXTENSIONS_DIR": cache, "LOADSTONE_CACHE_DIR": cache, "TORCH_NO_COMPILER_WRAPPER": "1"}
        env |= {"PYTHONPATH": str(ROOT / "src"), "PATH": os.path.dirname(python) + os.pathsep + os.environ["PATH"]}
        command = [python, "-c", TIMED.format(builder=builder), ROOT / "examples/softsign/torch/op.cpp"]
        return float(subprocess.check_output(command, env={**os.environ, **env}))


def main() -> None:
    python, rounds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 3
    builders = ("torch.utils.cpp_extension", "loadstone.cpp_extension")
    results = [[seconds(python, builder) for builder in builders] for _ in range(rounds)]
    theirs, ours = (statistics.median(column) for column in zip(*results, strict=True))
    print(f"torch {theirs:.1f} s, loadstone {ours:.1f} s: {theirs / ours:.2f} times as fast; each round: {results}")


if __name__ == "__main__":
    main()
