"""Running commands in turn, so that a busy machine slows them all alike."""

import os
import statistics
import subprocess
import time


def once(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{command} ended with status {process.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def compare(commands: dict[str, list[str]], rounds: int) -> None:
    """Print medians, as shares of the first command's. A first round warms the caches and is not counted."""
    results = [{name: once(command) for name, command in commands.items()} for _ in range(rounds + 1)][1:]
    medians = {name: statistics.median(result[name][0] for result in results) for name in commands}
    first = next(iter(medians.values()))
    for name, seconds in medians.items():
        memory = max(result[name][1] for result in results)
        print(f"{name:24} {seconds:7.3f} s {memory:6.0f} MB   {seconds / first:.3f} times the first")
