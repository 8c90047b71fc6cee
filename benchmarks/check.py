"""Time and memory of `loadstone check` beside `ldd -r` on each file, how it scales, and what a repair costs a start.

Usage: python benchmarks/check.py PYTHON_WITH_TORCH_AND_SCIPY [ROUNDS]
"""

import glob
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile

from measure import compare, once

LOADSTONE = [sys.executable, "-m", "loadstone"]


def environment(folder: str) -> tuple[str, str]:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return f"{folder}/bin/python", glob.glob(f"{folder}/lib/python*/site-packages")[0]


def with_packages(folder: str, module: str, count: int) -> list[str]:
    python, site = environment(folder)
    for name in (f"p{number}" for number in range(count)):
        os.makedirs(f"{site}/{name}-1.dist-info")
        os.makedirs(f"{site}/{name}")
        shutil.copy(module, f"{site}/{name}")
        with open(f"{site}/{name}-1.dist-info/RECORD", "w") as record:
            record.write(f"{name}/{os.path.basename(module)},,\n")
    return [*LOADSTONE, "check", "--python", python]


def start_with_a_repair(folder: str) -> None:
    (plain, _), (repaired, site) = environment(f"{folder}/plain"), environment(f"{folder}/repaired")
    compile_it = ["cc", "-shared", "-xc", os.devnull, "-Wl,--no-as-needed", f"-L{site}"]
    subprocess.run([*compile_it, "-o", f"{site}/libdep.so"], check=True)
    subprocess.run([*compile_it, "-ldep", "-o", f"{site}/libtop.so"], check=True)
    with open(f"{site}/top.py", "w") as file:
        file.write(f"import ctypes; ctypes.CDLL('{site}/libtop.so')")
    once([*LOADSTONE, "fix", "top", "--apply", "--python", repaired])
    runs = [(python, once([python, "-c", "pass"])[0]) for python in random.choices((plain, repaired), k=600)]
    before, after = (1000 * statistics.median(s for p, s in runs if p == python) for python in (plain, repaired))
    print(f"an interpreter's start: {before:.2f} ms, and {after:.2f} ms with a repair")


def main() -> None:
    python, rounds = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 5
    site = glob.glob(os.path.join(os.path.dirname(os.path.dirname(python)), "lib/python*/site-packages"))[0]
    check = [*LOADSTONE, "check", "--python", python]
    each = 'find "$0" -name "*.so*" -type f -exec ldd -r {} + 2>&1; true'
    uncached = ["env", f"LOADSTONE_CACHE_DIR={os.devnull}/none", *check]
    compare(
        {"ldd -r on each file": ["sh", "-c", each, site], "check": check, "the same, nothing cached": uncached}, rounds
    )
    module = glob.glob(f"{site}/scipy/spatial/_ckdtree*.so")[0]
    with tempfile.TemporaryDirectory() as folder:
        compare(
            {f"{count} packages": with_packages(f"{folder}/{count}", module, count) for count in (100, 1000)}, rounds
        )
        start_with_a_repair(folder)


if __name__ == "__main__":
    main()
