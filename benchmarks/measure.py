"""Running commands in turn, so that a busy machine slows them all alike."""

import glob
import os
import statistics
import subprocess
import time
from typing import Any, NamedTuple

WITHOUT_CACHE = ["env", f"LOADSTONE_CACHE_DIR={os.devnull}/none"]  # goes before a command


class Usage(NamedTuple):
    seconds: float
    megabytes: float  # resident at the peak, in the largest process
    output: str = ""


def site_packages(python: str) -> str:
    prefix = os.path.dirname(os.path.dirname(python))
    return glob.glob(os.path.join(prefix, "lib/python*/site-packages"))[0]


def once(command: list[str], **options: Any) -> Usage:
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, errors="replace", **options)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} ended with status {process.returncode}\n{output}")
    return Usage(time.perf_counter() - start, usage.ru_maxrss / 1024, output)


def read_torch(python: str) -> None:
    """Else the builder that goes first would pay for fetching torch and its headers from the disk."""
    code = """import pathlib, torch.utils.cpp_extension
for header in pathlib.Path(torch.__file__).with_name("include").rglob("*.*h"):
    header.read_bytes()"""
    once([python, "-c", code])


def print_row(title: str, theirs: Usage, ours: Usage) -> float:
    """Gives the ratio of their times."""
    ratio = theirs.seconds / ours.seconds
    cells = [f"{usage.seconds:8.3f} s {usage.megabytes:5.0f} MB" for usage in (theirs, ours)]
    print(f"{title:44} {cells[0]}   ours {cells[1]}   {ratio:5.1f} times as fast", flush=True)
    return ratio


def compare(commands: dict[str, list[str]], rounds: int) -> None:
    """Print medians, as shares of the first command's. A first round warms the caches and is not counted."""
    for command in commands.values():
        once(command)
    results = [{name: once(command) for name, command in commands.items()} for _ in range(rounds)]
    medians = {name: statistics.median(result[name].seconds for result in results) for name in commands}
    first = next(iter(medians.values()))
    for name, seconds in medians.items():
        memory = max(result[name].megabytes for result in results)
        print(f"{name:24} {seconds:7.3f} s {memory:6.0f} MB   {seconds / first:.3f} times the first")
