"""The native files that `check` looks at, and the order in which it does."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from loadstone._binaries.base import BinaryError
from loadstone._binaries.library_names import module_stem
from loadstone._host.finder import comparable_name, is_native_name
from loadstone._host.host import Host
from loadstone._loaders import platforms
from loadstone._report.errors import wrong_call
from loadstone._system.files import is_within, read_bytes

MOST_ENTRIES = 2_000_000
_SKIPPED = {"__pycache__", "node_modules", "stubs", ".git", ".hg", "CMakeFiles"}
_ELF_MAGIC = b"\x7fELF"
_POSIX_MODULE_TAGS = (".cpython-", ".abi3.", ".pypy")


def environments_folders(host: Host) -> list[str]:
    """All of sys.path but the standard library, and the working directory that is there by chance."""
    python = host.python
    standard = [os.path.realpath(folder) for folder in (python.stdlib, os.path.join(python.base_prefix, "DLLs"))]
    prefixes = {os.path.realpath(python.prefix), os.path.realpath(python.base_prefix)}  # on sys.path under Windows
    chosen = {os.path.realpath(entry) for entry in python.path if entry} - prefixes
    added = {folder for folder in chosen if not any(is_within(folder, parent) for parent in standard)}
    return [folder for folder in host.import_folders if folder in host.site_folders or folder in added]


def native_files(folders: Iterable[str]) -> list[str]:
    """Libraries and programs. Links to folders are not followed, and another environment is not entered."""
    program_suffix = platforms.local().program_suffix
    found = set()
    pending = list(folders)
    entries_seen = 0
    while pending:
        entries = _entries(pending.pop())
        entries_seen += len(entries)
        if entries_seen > MOST_ENTRIES:
            raise wrong_call(f"there are over {MOST_ENTRIES:,} files to look through, which is the limit")
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                is_skipped = entry.name in _SKIPPED or entry.name.endswith(".dSYM")  # macOS's debugging symbols
                if not is_skipped and not os.path.exists(os.path.join(entry.path, "pyvenv.cfg")):
                    pending.append(entry.path)
            elif is_native_name(entry.name) or _is_program(entry, program_suffix):
                found.add(entry.path)
    return sorted(found)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            return list(listing)
    except OSError:
        return []


def _is_program(entry: os.DirEntry[str], program_suffix: str) -> bool:
    if program_suffix:
        return entry.name.lower().endswith(program_suffix)
    return "." not in entry.name and read_bytes(entry.path, len(_ELF_MAGIC)) == _ELF_MAGIC


def users_first(host: Host, paths: Sequence[str]) -> Iterator[str]:
    """Modules, then each library before those that it needs, so that one is first met where it is really loaded."""
    needs = {path: _needed_names(host, path) for path in paths}
    users_to_come = Counter(name for names in needs.values() for name in names)
    by_name: dict[str, list[str]] = {}
    for path in paths:
        by_name.setdefault(comparable_name(os.path.basename(path)), []).append(path)
    queue = [path for path in paths if comparable_name(os.path.basename(path)) not in users_to_come]
    queue.sort(key=lambda path: not is_module(host, path))
    for path in queue:
        yield path
        for name in needs.pop(path):
            users_to_come[name] -= 1
            if users_to_come[name] == 0:
                queue += by_name.get(name, [])
    yield from needs  # those that need each other


def _needed_names(host: Host, path: str) -> list[str]:
    binary = host.binaries.get(path)
    if binary is None:
        return []
    return [comparable_name(name) for name in binary.needed if name != binary.soname]


def is_module(host: Host, path: str) -> bool:
    """Whether it is an extension module here. By its name where that tells, as the file may be damaged or gone."""
    name = os.path.basename(path)
    if suffix := _module_suffix_implied_by(name):
        return suffix == host.platform.module_suffix
    binary = host.binaries.get(path)
    if binary is None or not name.endswith(".so"):
        return False
    try:
        return binary.exports(f"PyInit_{module_stem(path)}")
    except BinaryError:
        return False


def _module_suffix_implied_by(name: str) -> str | None:
    """That of the platform whose modules are named so. None for a name that a plain library could have too."""
    if name.endswith(".pyd"):
        return ".pyd"
    if any(tag in name for tag in _POSIX_MODULE_TAGS):
        return ".so"
    return None
