"""The machine's cores, free memory and GPUs."""

from __future__ import annotations

import os
import re
import shutil
import sys

from loadstone._host.host import Host
from loadstone._system.child import run
from loadstone._system.files import read_text


def _cgroup_folders() -> list[str]:
    own = re.search(r"(?m)^0::(.*)", read_text("/proc/self/cgroup"))
    parts = own[1].strip("/").split("/") if own else []
    return [os.path.join("/sys/fs/cgroup", *parts[:length]) for length in range(len(parts) + 1)]


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (re.match(r"(\d+) (\d+)", read_text(f"{folder}/cpu.max")) for folder in _cgroup_folders())
    return min([count, *(-(-int(quota[1]) // int(quota[2])) for quota in quotas if quota)])


def free_memory() -> int | None:
    """Bytes that new processes can have, within a container's limit."""
    available = re.search(r"MemAvailable: *(\d+)", read_text("/proc/meminfo"))
    amounts = [int(available[1]) << 10] if available else []
    limits = [(f"{folder}/memory.max", f"{folder}/memory.stat") for folder in _cgroup_folders()]
    for limit, usage in [*limits, ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat")]:
        if (text := read_text(limit).strip()).isdigit():
            used = re.search(r"(?m)^(?:anon|total_rss) (\d+)", read_text(usage))
            amounts.append(int(text) - (int(used[1]) if used else 0))
    return min(amounts, default=None)


def processor() -> str:
    """What -march=native depends on."""
    return "".join(
        dict.fromkeys(re.findall(r"(?m)^(?:model name|flags|Features|CPU part)\s*:.*", read_text("/proc/cpuinfo")))
    )


def gpu_capabilities(host: Host) -> list[str]:
    """Such as "9.0", for each kind of GPU in sight."""
    torch = sys.modules.get("torch") if host.live else None
    if torch is not None:
        found = (torch.cuda.get_device_capability(index) for index in range(torch.cuda.device_count()))
        return [f"{major}.{minor}" for major, minor in sorted(set(found))]
    tool = shutil.which("nvidia-smi", path=host.environ.get("PATH"))
    if tool is None or host.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return []
    output = run([tool, "--query-gpu=compute_cap", "--format=csv,noheader"], 30).output
    return sorted(set(re.findall(r"(?m)^(\d+\.\d)\s*$", output)), key=float)
