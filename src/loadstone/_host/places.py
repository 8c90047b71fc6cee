"""The places that are always looked in, and which of them hold code that may be run."""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterator, Sequence

from loadstone._host.finder import Finder, Root
from loadstone._host.host import Host
from loadstone._system.files import is_within, working_directory

_DEEP, _SHALLOW = 8, 4
_PROJECT_MARKS = ("pyproject.toml", "setup.py", "CMakeLists.txt", "Cargo.toml", ".git")
_PROJECT_LEVELS = 4


def cuda_roots(host: Host) -> list[str]:
    """Toolkit folders, the one that the user chose first."""
    roots = [host.environ.get(name, "") for name in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT")]
    nvcc = shutil.which("nvcc", path=host.environ.get("PATH", ""))
    if nvcc is not None:
        roots.append(os.path.dirname(os.path.dirname(os.path.realpath(nvcc))))
    roots += ["/usr/local/cuda", *sorted(glob.glob("/usr/local/cuda-*"), reverse=True), "/opt/cuda"]
    marks = ("include/cuda_runtime_api.h", "lib64/libcudart.so*", "lib/libcudart.so*", "targets/*/lib/libcu*")
    real = dict.fromkeys(os.path.realpath(root) for root in roots if os.path.isabs(root))
    return [root for root in real if any(glob.glob(f"{glob.escape(root)}/{mark}") for mark in marks)]


def _project(path: str) -> Root:
    """The target's project or package; without a sign of one, its folder and those beside it."""
    folder = start = os.path.dirname(path)
    too_wide = {
        "/",
        "/tmp",
        "/var/tmp",
        "/home",
        "/usr",
        "/opt",
        "/mnt",
        os.path.expanduser("~"),
        os.path.splitdrive(path)[0] + os.sep,
    }
    for _ in range(_PROJECT_LEVELS):
        if folder in too_wide:
            break
        if any(os.path.exists(os.path.join(folder, mark)) for mark in _PROJECT_MARKS):
            return Root(folder, _DEEP, False)
        folder = os.path.dirname(folder)
    if start in too_wide:
        return Root(start, 0, False)
    # A program in bin/ or build/ has its libraries in a folder beside that.
    is_part = os.path.basename(start).lower() in ("bin", "lib", "lib64", "build", "release", "debug", "out", "plugins")
    parent = os.path.dirname(start)
    return Root(parent if is_part and parent not in too_wide else start, _SHALLOW, False)


def _roots(host: Host, search: Sequence[str], near: Sequence[str], loader_folders: Sequence[str]) -> Iterator[Root]:
    yield from (Root(folder, _DEEP, True) for folder in search)
    yield from (Root(folder, _DEEP, True) for folder in host.import_folders if folder not in _avoided(host))
    inner = ("Library", "DLLs", "bin") if host.is_windows else ("lib", "lib64", "targets")
    for prefix in dict.fromkeys((host.python.prefix, host.python.base_prefix)):
        yield from (Root(os.path.join(prefix, name), 2, True) for name in inner)
    for index, root in enumerate(cuda_roots(host)):
        for name in ("lib64", "lib", "bin", "targets", "extras/CUPTI", "nvvm"):
            yield Root(os.path.join(root, name), 2, index == 0)
    yield from map(_project, near)
    yield from (Root(folder, 0, False) for folder in loader_folders)
    yield from (Root(folder, 0, False) for folder in host.environ.get("PATH", "").split(os.pathsep) if folder)
    yield Root(working_directory() or os.devnull, 0, False)


def _avoided(host: Host) -> list[str]:
    """The working directory is on sys.path by chance, not by choice, unless it lies inside the environment."""
    here = os.path.realpath(working_directory() or os.devnull)
    inside = any(is_within(here, site) for site in host.site_folders)
    return [] if inside else [here]


def look_around(host: Host, search: Sequence[str], near: Sequence[str], loader_folders: Sequence[str]) -> Finder:
    named = any(is_within(os.path.realpath(working_directory() or os.devnull), os.path.realpath(f)) for f in search)
    # The packages of a venv's base are no part of it, unless they are on its sys.path.
    base = os.path.realpath(os.path.join(host.python.stdlib, "site-packages"))
    return Finder(_roots(host, search, near, loader_folders), [base, *([] if named else _avoided(host))])
