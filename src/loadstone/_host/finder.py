"""Native files by name, in the places where a missing library may lie."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MOST_ENTRIES = 200_000  # under one root
_NATIVE = re.compile(r"(?i)\.(so(\.\d[\w.-]*)?|pyd|dll|dylib)\Z")
_SKIPPED = {"__pycache__", "node_modules", "include", "stubs", ".git", ".hg", "conda-meta"}


class Root(NamedTuple):
    folder: str
    depth: int  # levels of folders below it
    trusted: bool  # the user chose it, so its libraries may be run


class Copy(NamedTuple):
    path: str
    trusted: bool


def is_native_name(name: str) -> bool:
    return _NATIVE.search(name) is not None


def folded(name: str) -> str:
    """Windows ignores the case of a name."""
    return name.lower() if name.lower().endswith((".dll", ".pyd")) else name


class Finder:
    """Earlier roots rank first. `avoided` folders are entered only as roots of their own."""

    def __init__(self, roots: Iterable[Root], avoided: Sequence[str] = ()) -> None:
        self._avoided = set(avoided)
        self._seen: dict[str, int] = {}
        self._copies: dict[str, Copy] = {}
        self.by_name: dict[str, list[Copy]] = {}
        self.cut_short: list[str] = []
        for root in roots:
            self._walk(root)

    def _walk(self, root: Root) -> None:
        queue, budget = deque([(os.path.realpath(root.folder), root.depth)]), MOST_ENTRIES
        while queue:
            folder, depth = queue.popleft()
            if self._seen.get(folder, -1) >= depth:
                continue
            self._seen[folder] = depth
            try:
                with os.scandir(folder) as listing:
                    entries = sorted((entry for entry, _ in zip(listing, range(budget), strict=False)), key=_name)
                budget -= len(entries)
                for entry in entries:
                    if entry.name.endswith((".py", ".h", ".pyi")):
                        continue
                    if is_native_name(entry.name) and os.path.isfile(entry.path):
                        self._add(entry.name, Copy(entry.path, root.trusted))
                    elif depth and self._is_worth_entering(entry):
                        queue.append((os.path.realpath(entry.path) if entry.is_symlink() else entry.path, depth - 1))
            except OSError:
                continue
            if budget <= 0:
                self.cut_short.append(root.folder)
                return

    def _is_worth_entering(self, entry: os.DirEntry[str]) -> bool:
        if entry.name in _SKIPPED or entry.name.endswith(".dist-info") or not os.path.isdir(entry.path):
            return False
        return (os.path.realpath(entry.path) if entry.is_symlink() else entry.path) not in self._avoided

    def _add(self, name: str, copy: Copy) -> None:
        if copy.path not in self._copies:
            self._copies[copy.path] = copy
            self.by_name.setdefault(folded(name), []).append(copy)

    def named(self, name: str) -> list[Copy]:
        return self.by_name.get(folded(name), [])

    def everything(self) -> list[Copy]:
        return list(self._copies.values())


def _name(entry: os.DirEntry[str]) -> str:
    return entry.name
